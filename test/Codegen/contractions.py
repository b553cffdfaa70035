# RUN: %pytest %s
"""Contractions of every type, packed or not. Small integers make all results exact."""

import json
import os
import platform
import random as draws
from pathlib import Path

import numpy as np
import pytest
from pdtest import TARGETS, check, error, generic, run, tensor, tool

# With `:dots`, the layouts for dot products run on any CPU.
ALL_TARGETS = [*TARGETS, ":dots", ":256:dots:l1=4K:l2=16K", ":l1=4K:l2=16K"]
if platform.machine() == "x86_64":
    ALL_TARGETS.append("x86-64-v3")
# The left side, the right side and the sum.
TYPES = [
    *[(name, name, "f32") for name in ("f32", "bf16", "f16")],
    *[("f32", name, "f32") for name in ("bf16", "i8", "u8")],
    *[(left, right, "i32") for left in ("i8", "u8") for right in ("i8", "u8")],
    ("i16", "i8", "i32"),
    ("i32", "i32", "i32"),
    ("f64", "f64", "f64"),
    ("i64", "i64", "i64"),
]
SPECS = [
    "i,k;k,j->i,j",
    "i,k;j,k->i,j",
    "k,i;k,j->i,j",
    "k,i;j,k->j,i",
    "c,i,k;c,k,j->c,i,j",
    "i,c,k;c,k,j->i,j",
    "i,k;k,c,j->i,c,j",
    "i*2+c,k;c,k,j->i,j",
]


def make_operand(name, shape, rng):
    if name[0] in "iu":
        bounds = (0, 256) if name == "u8" else (-128, 128)
        return rng.integers(*bounds, shape).astype(f"i{int(name[1:]) // 8}")
    return rng.integers(-8, 9, shape).astype(np.float64 if name == "f64" else np.float32)


def convert(value, source, target, shape, lines):
    """NumPy has no bf16, so the program narrows its f32 arguments."""
    stored = {"u8": "i8"}.get(source, source)
    if stored == target:
        return value
    if source[0] in "iu":
        op = f"{source[0].replace('i', 's')}itofp" if target[0] == "f" else "extsi"
        op = op.replace("extsi", "extui") if source == "u8" else op
    else:
        op = "truncf" if "16" in target else "extf"
    types = f"{tensor(shape, stored)} to {tensor(shape, target)}"
    lines.append(f"{value}_{target} = arith.{op} {value} : {types}")
    return f"{value}_{target}"


def check_case(spec, sizes, types, target, is_weight, is_dynamic=False):
    rng, total = np.random.default_rng(0), types[2]
    terms = spec.replace("->", ";").split(";")
    sizes = sizes | {"i*2+c": 2 * sizes["i"] + sizes.get("c", 0)}
    arrays = [
        make_operand(name, [sizes[index] for index in term.split(",")], rng)
        for name, term in zip(types, terms, strict=True)
    ]
    shapes = ["?" * x.ndim if is_dynamic else x.shape for x in arrays]
    lines, arguments, values = [], [], []
    for k, (name, shape) in enumerate(zip(types, shapes, strict=True)):
        given = {"bf16": "f32", "f16": "f32", "u8": "i8"}.get(name, name)
        arguments.append(f"%x{k}: {tensor(shape, given)}")
        value = convert(f"%x{k}", given, name, shape, lines) if "f16" in name else f"%x{k}"
        values.append(convert(value, name, total, shape, lines))
    kind = "f" if total[0] == "f" else "i"
    body = f"""%p = arith.mul{kind} %a, %b : {total}
               %s = arith.add{kind} %out, %p : {total}
               linalg.yield %s : {total}"""
    wide = [tensor(shape, total) for shape in shapes]
    lines.append(generic(spec, wide, body, values[:2], init=values[2]))
    text = "\n".join(lines)
    source = (
        f"func.func @main({', '.join(arguments)}) -> {wide[2]} {{{text}\nreturn %r : {wide[2]}}}"
    )

    a, b, c = (
        (x.view(np.uint8) if name == "u8" else x).astype(float)
        for x, name in zip(arrays, types, strict=True)
    )
    if "*" in spec:
        a = np.stack([a[c : c + 2 * sizes["i"] : 2] for c in range(sizes["c"])], 1)
    equation = "{},{}->{}".format(*(x.replace("*2+", "").replace(",", "") for x in terms))
    expected = (c + np.einsum(equation, a, b)).astype(arrays[2].dtype)
    flags = ["--weights=1"] if is_weight else []
    check(
        run(source, *arrays, flags=flags, target=target, declared_types=is_dynamic), [expected], 0
    )


@pytest.mark.parametrize("is_weight", [False, True])
@pytest.mark.parametrize("types", TYPES, ids="x".join)
def test_each_type(types, is_weight):
    check_case(SPECS[0], {"i": 21, "j": 150, "k": 72}, types, "", is_weight)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PDEV_CASES", "60"))))
def test_any_contraction(seed):
    draw = draws.Random(seed + int(os.environ.get("PDEV_SEED", "0")))
    sizes = {
        "i": draw.choice([1, 1, 2, 8, 13, 40, 170]),
        "j": draw.choice([1, 3, 16, 33, 64, 100, 192, 290]),
        "k": draw.choice([1, 2, 7, 64, 66, 128, 260, 1000]),
        "c": draw.choice([1, 2, 3]),
    }
    case = draw.choice(SPECS), sizes, draw.choice(TYPES), draw.choice(ALL_TARGETS)
    check_case(*case, is_weight=draw.random() < 0.5, is_dynamic=draw.random() < 0.15)


@pytest.mark.parametrize(
    "flag, target",
    [
        ("avx_vnni", "x86-64-v3+avxvnni"),
        ("avx512_vnni", "x86-64-v4+avx512vnni"),
        ("avx512_bf16", "x86-64-v4+avx512bf16"),
    ],
)
def test_the_dot_products_of_this_cpu(flag, target):
    if flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU lacks {flag}")
    narrow = {"bf16"} if "bf16" in flag else {"i8", "u8"}
    cases = [types for types in TYPES if set(types[:2]) <= narrow]
    assert cases
    for types in cases:
        for rows, is_weight in (1, True), (40, True), (40, False):
            sizes = {"i": rows, "j": 100, "k": 260, "c": 2}
            check_case(SPECS[0], sizes, types, target, is_weight, is_dynamic=False)


@pytest.mark.parametrize("spec", SPECS[::5])
def test_a_sum_that_turns_out_empty(spec):
    check_case(spec, {"i": 5, "j": 40, "k": 0, "c": 2}, TYPES[0], "", False, is_dynamic=True)


def quantized(rows, columns, decode):
    """`x @ decode(codes, scales)`, where a row of scales serves 32 rows of codes."""
    codes, weight = tensor((64, columns), "i8"), tensor((64, columns))
    x, scales, result = tensor((rows, 64)), tensor((2, columns)), tensor((rows, columns))
    scale = f"""%i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %group = arith.divui %i, %c32 : index
        %scale = tensor.extract %scales[%group, %j] : {scales}
        %code = arith.sitofp %a : i8 to f32
        %y = arith.mulf %code, %scale : f32
        linalg.yield %y : f32"""
    # The concatenation keeps fusion from hiding the range of the codes.
    half = tensor((32, columns), "i8")
    return f"""func.func @main(%x: {x}, %bytes: {half}, %scales: {scales}) -> {result} {{
      %c32 = arith.constant 32 : index
      %c4 = arith.constant 4 : i8
      %c15 = arith.constant 15 : i8
      %empty = tensor.empty() : {half}
      {generic("i,j->i,j", [half, half], decode, ["%bytes"], "%half", "%empty")}
      %codes = tensor.concat dim(0) %half, %half : ({half}, {half}) -> {codes}
      %wide = tensor.empty() : {weight}
      {generic("i,j->i,j", [codes, weight], scale, ["%codes"], "%w", "%wide")}
      %zeros = arith.constant dense<0.0> : {result}
      %y = linalg.matmul ins(%x, %w : {x}, {weight}) outs(%zeros : {result}) -> {result}
      return %y : {result}
    }}"""


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("rows, columns", [(1, 256), (20, 250)])
@pytest.mark.parametrize(
    "op, decode",
    [
        ("shrsi %a, %c4", lambda x: x >> 4),
        ("andi %a, %c15", lambda x: x & 15),
        ("xori %a, %c15", lambda x: x ^ 15),
    ],
)
def test_quantized_weights_stay_narrow(op, decode, rows, columns, target, tmp_path):
    rng = np.random.default_rng(0)
    x, scales = (make_operand("f32", shape, rng) for shape in ((rows, 64), (2, columns)))
    stored = make_operand("i8", (32, columns), rng)
    source = quantized(rows, columns, f"%y = arith.{op} : i8\nlinalg.yield %y : i8")
    weight = np.vstack([decode(stored) * row for row in scales])

    def get_peak(*flags):
        flags = [*flags, "--report", tmp_path / "report.json"]
        check(run(source, x, stored, scales, flags=flags, target=target), [x @ weight], 0)
        return json.loads((tmp_path / "report.json").read_text())["peak_bytes_per_device"][0]

    assert get_peak("--weights=1,2") < get_peak()


def test_weights_must_be_arguments():
    source = "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"
    assert "names argument 1" in error(source, np.float32(1), flags=["--weights=1"])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the features are x86-64's")
@pytest.mark.parametrize(
    "cpu, operand, total, level",
    [
        ("znver4", "f32", "f32", "x86-64-v4"),
        ("znver4", "bf16", "f32", "x86-64-v4+avx512bf16"),
        ("znver4", "i8", "i32", "x86-64-v4+avx512vnni"),
        ("alderlake", "i8", "i32", "x86-64-v3+avxvnni"),
        ("znver3", "i8", "i32", "x86-64-v3"),
    ],
)
def test_a_file_names_the_features_that_it_uses(cpu, operand, total, level, tmp_path):
    x, y = tensor((32, 32), operand), tensor((32, 32), total)
    source = f"""func.func @main(%x: {x}, %y: {y}) -> {y} {{
      %r = linalg.matmul ins(%x, %x : {x}, {x}) outs(%y : {y}) -> {y}
      return %r : {y}
    }}"""
    tool("pd-compile", "-", "--target-cpu", cpu, "-o", tmp_path / "out.pdx", input=source)
    assert len(level).to_bytes(8, "little") + level.encode() in (tmp_path / "out.pdx").read_bytes()
