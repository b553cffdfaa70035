# RUN: %pytest %s
"""What the specification defines and JAX does not print, against NumPy."""

import re

import numpy as np
import pytest
from pdtest import check, random, run, type_of

X, F, I = random(4, 6), np.float32, np.int32  # noqa: E741


def expect(body, inputs, expected, head="", flags=()):
    """`$N` is the type of input N, `$r` that of the first result, and `%r` the results."""
    results = [type_of(np.asarray(x)) for x in expected]
    body = re.sub(r"\$(\d)", lambda use: type_of(inputs[int(use[1])]), body)
    arguments = ", ".join(f"%{'abcde'[k]}: {type_of(x)}" for k, x in enumerate(inputs))
    names = ", ".join(f"%r#{k}" for k in range(len(results)))
    source = f"""{head}
        func.func @main({arguments}) -> ({", ".join(results)}) {{
          {body.replace("$r", results[0])}
          return {names} : {", ".join(results)}
        }}"""
    check(run(source, *inputs, flags=flags), expected)


def region(element, *lines, count=2):
    arguments = ", ".join(f"%{name}: tensor<{element}>" for name in "pqst"[:count])
    return f"{{ ^bb0({arguments}):\n" + "\n".join(lines).replace("T", f"tensor<{element}>") + "}"


def test_batch_norm():
    scale, offset, gradient = random(6), random(6, seed=1), random(4, 6, seed=2)
    mean, variance = X.mean(0), X.var(0)
    factor = (variance + F(0.5)) ** F(-0.5)
    standard = (X - mean) * factor
    options = "{epsilon = 0.5 : f32, feature_index = 1 : i64}"
    expect(
        f'%r:3 = "stablehlo.batch_norm_training"(%a, %b, %c) {options}'
        f" : ($0, $1, $1) -> ($0, $1, $1)",
        [X, scale, offset],
        [standard * scale + offset, mean, variance],
    )
    operands = f"(%a, %b, %c, %d, %e) {options} : ($0, $1, $2, $3, $4)"
    expect(
        f'%r = "stablehlo.batch_norm_inference"{operands} -> $0',
        [X, scale, offset, mean, variance],
        [standard * scale + offset],
    )
    of_scale, of_offset = (gradient * standard).sum(0), gradient.sum(0)
    expect(
        f'%r:3 = "stablehlo.batch_norm_grad"{operands} -> ($0, $1, $1)',
        [X, scale, mean, variance, gradient],
        [(gradient - (standard * of_scale + of_offset) / 4) * scale * factor, of_scale, of_offset],
    )


def test_tuples_map_and_the_older_forms():
    body = region("f32", "%m = stablehlo.maximum %p, %q : T", "stablehlo.return %m : T")
    expect(
        f"""%t = stablehlo.tuple %a, %b : tuple<$0, $1>
            %v = stablehlo.get_tuple_element %t[1] : (tuple<$0, $1>) -> $1
            %w = stablehlo.broadcast %v, sizes = [4] : ($1) -> $0
            %m = "stablehlo.map"(%a, %w) ({body.replace("%m", "%n")}) : ($0, $0) -> $0
            %s = chlo.broadcast_add %m, %v : ($0, $1) -> $0
            %r = stablehlo.dot %s, %v : ($0, $1) -> $r""",
        [X, X[1]],
        [(np.maximum(X, X[1]) + X[1]) @ X[1]],
    )


@pytest.mark.parametrize("flags", [[], ["--mesh", "x=3", "--shard", "0=x,_"]])
def test_a_sort_is_stable_under_any_comparator(flags):
    values = np.random.default_rng(0).integers(99, size=(4, 37), dtype=I)
    body = region(
        "i32",
        "%k = stablehlo.constant dense<10> : T",
        "%u = stablehlo.divide %p, %k : T",
        "%v = stablehlo.divide %q, %k : T",
        "%gap = stablehlo.subtract %v, %u : T",
        "%zero = stablehlo.constant dense<0> : T",
        "%less = stablehlo.compare LE, %gap, %zero : (T, T) -> tensor<i1>",
        "%not = stablehlo.not %less : tensor<i1>",
        "stablehlo.return %not : tensor<i1>",
    )
    expected = np.take_along_axis(values, np.argsort(values // 10, kind="stable"), 1)
    expect(f'%r = "stablehlo.sort"(%a) ({body}) : ($0) -> $0', [values], [expected], flags=flags)


def test_select_and_scatter_with_a_product():
    least = region(
        "f32",
        "%k = stablehlo.compare LE, %p, %q : (T, T) -> tensor<i1>",
        "stablehlo.return %k : tensor<i1>",
    )
    product = region("f32", "%k = stablehlo.multiply %p, %q : T", "stablehlo.return %k : T")
    expect(
        f"""%r = "stablehlo.select_and_scatter"(%a, %b, %c) ({least}, {product})
            {{window_dimensions = array<i64: 2>}} : ($0, $1, $2) -> $0""",
        [F([5, 1, 7, 0]), F([2, 3, 4]), np.array(10, F)],
        [F([10, 60, 10, 40])],
    )


def test_a_running_total_with_any_region():
    body = region("i32", "%k = stablehlo.xor %p, %q : T", "stablehlo.return %k : T")
    values = random(11, dtype=I)
    expect(
        f"""%r = "stablehlo.reduce_window"(%a, %b) ({body}) {{window_dimensions = array<i64: 11>,
            padding = dense<[[10, 0]]> : tensor<1x2xi64>}} : ($0, $1) -> $0""",
        [values, np.array(0, I)],
        [np.bitwise_xor.accumulate(values)],
    )


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 9])
def test_a_case_out_of_range_takes_the_last_branch(index):
    branch = "{{ %k = stablehlo.constant dense<{}> : $0\nstablehlo.return %k : $0 }}"
    branches = ", ".join(branch.format(k) for k in (10, 11, 12))
    expected = np.array(10 + index if 0 <= index < 3 else 12, I)
    expect(f'%r = "stablehlo.case"(%a) ({branches}) : ($0) -> $0', [np.array(index, I)], [expected])


def test_an_index_select_clamps():
    expect(
        """%r = "stablehlo.torch_index_select"(%a, %b) {dim = 1 : i64, batch_dims = 0 : i64}
           : ($0, $1) -> $r""",
        [X, I([5, -2, 9, 1])],
        [X[:, [5, 0, 5, 1]]],
    )


@pytest.mark.parametrize(
    ("kind", "mean", "deviation"), [("UNIFORM", 3.5, 3 / 12**0.5), ("NORMAL", 2, 5)]
)
def test_random_numbers_without_a_key(kind, mean, deviation):
    (numbers,) = run(
        f"""func.func @main(%a: tensor<f32>, %b: tensor<f32>) -> tensor<40000xf32> {{
              %n = stablehlo.constant dense<40000> : tensor<1xi64>
              %r = stablehlo.rng %a, %b, %n, distribution = {kind}
                  : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<40000xf32>
              return %r : tensor<40000xf32>
            }}""",
        np.array(2, F),
        np.array(5, F),
    )
    np.testing.assert_allclose([numbers.mean(), numbers.std()], [mean, deviation], atol=0.2)


@pytest.mark.parametrize("flags", [["--verify"], ["--one-device"]])
def test_nested_manual_computations_and_a_broadcast(flags):
    expect(
        """%r = sdy.manual_computation(%a) in_shardings=[<@m, [{"x"}, {?}]>]
               out_shardings=[<@m, [{"x"}, {?}]>] manual_axes={"x"} (%rows: tensor<2x6xf32>) {
             %inner = sdy.manual_computation(%rows) in_shardings=[<@m, [{}, {"y"}]>]
                 out_shardings=[<@m, [{}, {"y"}]>] manual_axes={"y"} (%piece: tensor<2x3xf32>) {
               %first = "stablehlo.collective_broadcast"(%piece) {
                 replica_groups = dense<[[3, 0], [2, 1]]> : tensor<2x2xi64>,
                 channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>
               } : (tensor<2x3xf32>) -> tensor<2x3xf32>
               sdy.return %first : tensor<2x3xf32>
             } : (tensor<2x6xf32>) -> tensor<2x6xf32>
             sdy.return %inner : tensor<2x6xf32>
           } : ($0) -> $0""",
        [X],
        [np.block([[X[2:, 3:], X[2:, :3]], [X[2:, :3], X[2:, 3:]]])],
        'sdy.mesh @m = <["x"=2, "y"=2]>',
        flags,
    )


def test_sub_axes_and_two_meshes():
    expect(
        """%u = sdy.sharding_constraint %a <@m, [{"x":(2)2}, {"x":(1)2}]> : $0
           %v = stablehlo.tanh %u : $0
           %r = sdy.sharding_constraint %v <@n, [{"b", "a"}, {}]> : $0""",
        [X],
        [np.tanh(X)],
        'sdy.mesh @m = <["x"=4]>\nsdy.mesh @n = <["a"=2, "b"=2]>',
        ["--verify"],
    )
