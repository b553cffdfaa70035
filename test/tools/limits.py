# RUN: %pytest %s
"""What is past a limit is refused, under a cap on memory and time. What is within it works."""

import resource

import numpy as np
import pytest
from pdtest import check, run, tool

T = "tensor<2xf32>"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def main(body, type=T):
    return f"func.func @main(%x: {type}) -> {type} {{\n{body}\nreturn %y : {type}\n}}\n"


def calls(depth, width, op):
    def call(callee, x):
        if op == "func.call":
            return f"func.call @f{callee}({x}) : ({T}) -> {T}"
        return f'"tf.PartitionedCall"({x}) {{f = @f{callee}}} : ({T}) -> {T}'

    text = main(f"%y = {call(depth, '%x')}")
    for level in range(depth + 1):
        steps = [call(level - 1, f"%{i}") for i in range(width)]
        steps = steps if level else [f"arith.addf %0, %0 : {T}"]
        body = "".join(f"%{i + 1} = {step}\n" for i, step in enumerate(steps))
        text += f"func.func private @f{level}(%0: {T}) -> {T} {{{body}return %{len(steps)}: {T}}}\n"
    return text


def branches(depth):
    body = f"%y = arith.addf %x, %x : {T}"
    for _ in range(depth):
        body = f"%y = scf.if %c -> {T} {{{body}\nscf.yield %y : {T}}} else {{scf.yield %x : {T}}}"
    first = f"%i = arith.constant 0 : index\n%e = tensor.extract %x[%i] : {T}\n"
    return main(f"{first}%c = arith.cmpf oeq, %e, %e : f32\n{body}")


def aliases(count, uses):
    lines = [f"#a{i + 1} = [{', '.join([f'#a{i}'] * uses)}]" for i in range(count)]
    return "\n".join(["#a0 = 1", *lines, main(f"%y = math.exp %x {{a = #a{count}}} : {T}")])


def growing_loops(depth):
    """Each starts from one element, and so must be imported twice."""
    v, one = "tensor<?xf32>", "tensor<1xf32>"
    loop = f"""%1 = "tf.Const"() {{value = dense<1.0> : {one}}} : () -> {one}
      %2 = "tf.While"(%1) {{cond = @go, body = @BODY, is_stateless = true}} : ({one}) -> {v}"""
    text = f"func.func @main() -> {v} {{{loop.replace('BODY', 'f0')}\nreturn %2 : {v}}}"
    text += f"""func.func private @go(%0: {v}) -> tensor<i1> {{
      %1 = "tf.Const"() {{value = dense<false> : tensor<i1>}} : () -> tensor<i1>
      return %1 : tensor<i1>}}"""
    for level in range(depth):
        inner = loop.replace("BODY", f"f{level + 1}") if level + 1 < depth else ""
        text += f"""func.func private @f{level}(%0: {v}) -> {v} {{{inner}
          %3 = "tf.Const"() {{value = dense<1.0> : {T}}} : () -> {T}
          %4 = "tf.Identity"(%3) : ({T}) -> {v}
          return %4 : {v}}}"""
    return text


def list_in_itself():
    i, v = "tensor<i32>", "tensor<!tf_type.variant>"
    return f"""func.func @main(%n: {i}, %go: tensor<i1>) {{
      %0 = "tf.EmptyTensorList"(%n, %n) : ({i}, {i}) -> {v}
      %1 = "tf.WhileRegion"(%0) ({{^bb0(%list: {v}): "tf.Yield"(%go) : (tensor<i1>) -> ()}},
        {{^bb0(%list: {v}):
          %2 = "tf.TensorListPushBack"(%list, %list) : ({v}, {v}) -> {v}
          "tf.Yield"(%2) : ({v}) -> ()}}) : ({v}) -> {v}
      return}}"""


def fill(*sizes):
    shape = f"tensor<{len(sizes)}xi64>"
    return f"""func.func @main(%x: tensor<f32>) -> tensor<*xf32> {{
      %0 = "tf.Const"() {{value = dense<{list(sizes)}> : {shape}}} : () -> {shape}
      %1 = "tf.Fill"(%0, %x) : ({shape}, tensor<f32>) -> tensor<*xf32>
      return %1 : tensor<*xf32>}}"""


def typed(type):
    return main(f"%y = arith.addi %x, %x : {type}", type)


PAST = {
    "brackets": ("#a = " + "[" * 100_000, "1:518: error: brackets are nested more than 512"),
    "types": ("!a = " + "tuple<" * 100_000, "nested more than 512"),
    "operators": ("#a = affine_map<(i) -> (" + "-\n" * 100_000 + "i)>", "than 1024 operators"),
    "chained aliases": (aliases(100_000, 1), "nested more than 512"),
    "doubling aliases": (aliases(60, 2), "more than 16 MiB"),
    "regions": (branches(200), "nested more than 128"),
    "calls": (calls(20_000, 1, "func.call"), "nested more than 128"),
    "doubling calls": (calls(60, 2, "func.call"), "more than 1048576 ops"),
    "doubling tf calls": (calls(60, 2, "tf"), "more than 1048576 ops"),
    "recursion": (calls(1, 1, "tf").replace("f = @f0", "f = @f1"), "recursive call"),
    "loops": (growing_loops(60), "imported again 10000 times"),
    "lists": (list_in_itself(), "nests lists more than 32 deep"),
    "rank": (typed("tensor<" + "1x" * 33 + "i32>"), "32"),
    "inner rank": (typed("tensor<" + "1x" * 9999 + "i32>"), "the limit is 128"),
    "bytes": (typed("tensor<4294967296x4294967296xi32>"), "limit of 64 TiB"),
    "empty": (typed("tensor<0x4294967296x4294967296xi32>"), "limit of 64 TiB"),
    "computed bytes": (fill(1 << 32, 1 << 32), "too many elements"),
    "sparse": (
        main("%y = arith.constant sparse<[[0]], [1.0]> : T", "T").replace(
            "T", "tensor<99999999xf32>"
        ),
        "limit of 16777216 elements",
    ),
    "width": (typed("tensor<2xi1000000>"), "from 1 to 128 bits"),
    "vector": (typed("vector<1000000xi32>"), "limit of 4096 elements"),
}


@pytest.mark.parametrize("name", PAST)
def test_a_program_past_a_limit(name):
    source, message = PAST[name]
    printed = tool("pd-compile", "-", "-o", "-", input=source, status=1, preexec_fn=cap)
    assert printed.startswith("<stdin>:") and message in printed


@pytest.mark.parametrize("flag", ["--mesh=x=4097", "--mesh=x=4096,y=4096", "--threads=4097"])
def test_a_flag_past_a_limit(flag):
    assert "4096" in tool("pd-run", "-", flag, input="", status=2, preexec_fn=cap)


@pytest.mark.parametrize(
    "source",
    [branches(120), calls(120, 1, "func.call"), calls(120, 1, "tf")],
    ids=["regions", "calls", "tf calls"],
)
def test_deep_nesting_within_the_limit(source):
    check(run(source, np.float32([1, 2])), [np.float32([2, 4])])


def test_a_large_constant_is_not_folded(tmp_path):
    big = "tensor<1048576x1048576xf32>"
    source = f"""func.func @main() -> {big} {{
      %0 = "tf.Const"() {{value = dense<1.0> : {big}}} : () -> {big}
      %1 = "tf.Exp"(%0) : ({big}) -> {big}
      return %1 : {big}}}"""
    tool("pd-compile", "-", "-o", tmp_path / "big.pdx", input=source, preexec_fn=cap)
    assert "out of memory" in tool("pd-run", tmp_path / "big.pdx", status=1, preexec_fn=cap)
