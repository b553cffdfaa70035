# RUN: %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
"""Tensor ops, control flow, variables and buffers on one device."""

import numpy as np
import pytest
from pdtest import check, error, random, run

VARIABLE = "!pdev.variable<tensor<5x5xf32>>"
T = "tensor<5x5xf32>"
both = pytest.mark.parametrize("declared", [False, True])


@both
def test_slices_padding_and_reshapes(declared):
    source = """
    func.func @main(%x: tensor<?x6xf32>) -> (tensor<?x3xf32>, tensor<?xf32>, tensor<?x12xf32>) {
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %x, %c0 : tensor<?x6xf32>
      %odd = tensor.extract_slice %x[0, 1] [%rows, 3] [1, 2] : tensor<?x6xf32> to tensor<?x3xf32>
      %padded = tensor.pad %odd low[1, 0] high[0, 2] {
      ^bb0(%i: index, %j: index):
        %seven = arith.constant 7.0 : f32
        tensor.yield %seven : f32
      } : tensor<?x3xf32> to tensor<?x5xf32>
      %flat = tensor.collapse_shape %padded [[0, 1]] : tensor<?x5xf32> into tensor<?xf32>
      %both = tensor.concat dim(1) %x, %x : (tensor<?x6xf32>, tensor<?x6xf32>) -> tensor<?x12xf32>
      return %odd, %flat, %both : tensor<?x3xf32>, tensor<?xf32>, tensor<?x12xf32>
    }"""
    x = random(4, 6)
    padded = np.pad(x[:, 1::2], [(1, 0), (0, 2)], constant_values=7)
    expected = [x[:, 1::2], padded.ravel(), np.hstack([x, x])]
    check(run(source, x, declared_types=declared), expected, 0)


def test_results_that_repeat_or_are_arguments_or_constants():
    source = f"""
    func.func @main(%x: {T}, %n: i32) -> ({T}, {T}, {T}, tensor<40x40xf32>, i32) {{
      %y = arith.addf %x, %x : {T}
      %c = arith.constant dense<2.5> : tensor<40x40xf32>
      return %y, %x, %y, %c, %n : {T}, {T}, {T}, tensor<40x40xf32>, i32
    }}"""
    x = random(5, 5)
    check(run(source, x, np.int32(7)), [2 * x, x, 2 * x, np.full((40, 40), 2.5), 7], 0)


def test_softmax():
    source = f"""
    func.func @main(%x: {T}) -> {T} {{
      %y = linalg.softmax dimension(1) ins(%x : {T}) outs(%x : {T}) -> {T}
      return %y : {T}
    }}"""
    x = random(5, 5)
    check(run(source, x), [np.exp(x) / np.exp(x).sum(1, keepdims=True)])


def test_bf16():
    source = """
    func.func @main(%x: tensor<21xf32>) -> tensor<21xf32> {
      %h = arith.truncf %x : tensor<21xf32> to tensor<21xbf16>
      %square = arith.mulf %h, %h : tensor<21xbf16>
      %y = arith.extf %square : tensor<21xbf16> to tensor<21xf32>
      return %y : tensor<21xf32>
    }"""
    x = np.arange(21, dtype=np.float32)
    expected = x * x
    expected[[17, 19]] = 288, 360  # These ties need a ninth bit, and round to even.
    check(run(source, x), [expected], 0)


@pytest.mark.parametrize("steps", [0, 1, 6])
def test_a_loop_that_swaps_its_buffers(steps):
    source = f"""
    func.func @main(%x: {T}, %y: {T}, %n: index) -> ({T}, {T}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %kept = arith.mulf %x, %y : {T}
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %y) -> ({T}, {T}) {{
        %t = linalg.transpose ins(%a : {T}) outs(%x : {T}) permutation = [1, 0]
        %s = linalg.matmul ins(%t, %kept : {T}, {T}) outs(%b : {T}) -> {T}
        %u = math.tanh %s : {T}
        scf.yield %b, %u : {T}, {T}
      }}
      return %r#0, %r#1 : {T}, {T}
    }}"""
    a, b = x, y = random(5, 5), random(5, 5, seed=1)
    for _ in range(steps):
        a, b = b, np.tanh(a.T @ (x * y) + b)
    check(run(source, x, y, np.int64(steps)), [a, b], 1e-4)


def test_a_tensor_that_grows_in_a_loop():
    source = """
    func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
      %c0 = arith.constant 0 : index
      %c20 = arith.constant 20 : index
      %r = scf.while (%a = %x) : (tensor<?xi32>) -> tensor<?xi32> {
        %n = tensor.dim %a, %c0 : tensor<?xi32>
        %more = arith.cmpi slt, %n, %c20 : index
        scf.condition(%more) %a : tensor<?xi32>
      } do {
      ^bb0(%a: tensor<?xi32>):
        %twice = arith.addi %a, %a : tensor<?xi32>
        %b = tensor.concat dim(0) %a, %twice : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
        scf.yield %b : tensor<?xi32>
      }
      return %r : tensor<?xi32>
    }"""
    x = expected = random(3, dtype=np.int32)
    while len(expected) < 20:
        expected = np.hstack([expected, 2 * expected])
    check(run(source, x), [expected])


def test_a_read_keeps_its_value_when_variables_swap_or_transpose():
    source = f"""
    func.func @main(%u: {VARIABLE}, %v: {VARIABLE}, %w: {VARIABLE}) -> {T} {{
      %a = pdev.read_variable %u : {VARIABLE}
      %b = pdev.read_variable %v : {VARIABLE}
      %c = pdev.read_variable %w : {VARIABLE}
      pdev.assign_variable %u, %b : {VARIABLE}
      pdev.assign_variable %v, %a : {VARIABLE}
      %e = tensor.empty() : {T}
      %t = linalg.transpose ins(%c : {T}) outs(%e : {T}) permutation = [1, 0]
      %s = arith.subf %t, %c : {T}
      pdev.assign_variable %w, %s : {VARIABLE}
      return %c : {T}
    }}"""
    u, v, w = (random(5, 5, seed=seed) for seed in range(3))
    outputs = run(source, u, v, w)
    check([*outputs, *(outputs.variables[k] for k in range(3))], [w, v, u, w.T - w], 0)


def test_variables_in_loops_and_branches():
    source = f"""
    func.func @main(%v: {VARIABLE}, %x: {T}) -> {T} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c5 = arith.constant 5 : index
      %before = pdev.read_variable %v : {VARIABLE}
      scf.for %i = %c0 to %c5 step %c1 {{
        %odd = arith.index_cast %i : index to i1
        scf.if %odd {{
          %a = pdev.read_variable %v : {VARIABLE}
          %b = arith.mulf %a, %x : {T}
          pdev.assign_variable %v, %b : {VARIABLE}
        }}
      }}
      %after = pdev.read_variable %v : {VARIABLE}
      %change = arith.subf %after, %before : {T}
      return %change : {T}
    }}"""
    v, x = random(5, 5), random(5, 5, seed=1)
    outputs = run(source, v, x)
    check([outputs[0], outputs.variables[0]], [v * x * x - v, v * x * x])


@both
def test_gather_clamps(declared):
    source = """
    func.func @main(%x: tensor<2x?x19xf32>, %at: tensor<2x?xi32>)
        -> (tensor<2x?x19xf32>, tensor<2x?x2x?xf32>) {
      %rows = pdev.gather %x[%at] axis 1 batch 1
          : tensor<2x?x19xf32>, tensor<2x?xi32> -> tensor<2x?x19xf32>
      %columns = pdev.gather %x[%at] axis 2
          : tensor<2x?x19xf32>, tensor<2x?xi32> -> tensor<2x?x2x?xf32>
      return %rows, %columns : tensor<2x?x19xf32>, tensor<2x?x2x?xf32>
    }"""
    x, at = random(2, 4, 19), random(2, 11, dtype=np.int32)
    rows = np.stack([x[b].take(at[b], 0, mode="clip") for b in range(2)])
    check(run(source, x, at, declared_types=declared), [rows, x.take(at, 2, mode="clip")], 0)
    check(run(source, x[:, :0], at, declared_types=declared)[0], np.zeros((2, 11, 19)), 0)


@both
@pytest.mark.parametrize("size", [0, 1, 300])
def test_nonzero_and_unique(size, declared):
    source = """
    func.func @main(%m: tensor<?x3xi1>, %x: tensor<?xf32>)
        -> (tensor<?x2xi64>, tensor<?xf32>, tensor<?xi32>) {
      %at = pdev.nonzero %m : tensor<?x3xi1> -> tensor<?x2xi64>
      %values, %positions = pdev.unique %x : tensor<?xf32> -> tensor<?xf32>, tensor<?xi32>
      return %at, %values, %positions : tensor<?x2xi64>, tensor<?xf32>, tensor<?xi32>
    }"""
    mask, x = random(size, 3) > 0, np.round(random(size) * 9)
    x[5:100:40] = np.nan
    numbers = x.tolist()
    values = list(dict.fromkeys(numbers))
    positions = np.array([values.index(number) for number in numbers], int)
    actual = run(source, mask, x, declared_types=declared)
    check(actual, [np.argwhere(mask), np.array(values), positions], 0)


@both
@pytest.mark.parametrize(
    "op, message",
    [
        ("arith.divsi %x, %x : tensor<?xi32>", "integer division by zero"),
        ("tensor.insert %one into %x[%n] : tensor<?xi32>", "index 30 is not in [0, 30)"),
        (
            "tensor.extract_slice %x[1] [%n] [1] : tensor<?xi32> to tensor<?xi32>",
            "a slice of size 30 at 1 does not fit a dimension of size 30",
        ),
    ],
)
def test_undefined_behaviour_is_an_error(op, message, declared):
    source = f"""
    func.func @main(%x: tensor<?xi32>, %n: index) -> tensor<?xi32> {{
      %one = arith.constant 1 : i32
      %r = {op}
      return %r : tensor<?xi32>
    }}"""
    inputs = np.arange(-20, 10, dtype=np.int32), np.int64(30)
    assert error(source, *inputs, declared_types=declared) == f"program.mlir:4:12: error: {message}"


@pytest.mark.parametrize("declared", [False, True])
def test_sizes_that_disagree(declared, monkeypatch):
    # As users run it. MLIR's verifier would speak first.
    monkeypatch.delenv("PDEV_VERIFY_EACH", raising=False)
    source = """func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %r = arith.addf %x, %y : tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    actual = error(source, random(3), random(2), declared_types=declared)
    assert actual == "program.mlir:2:12: error: sizes 3 and 2 must be equal"


@pytest.mark.parametrize("shape", [(2, 6), (0, 5), (4, 0)])
def test_expanding_to_two_dynamic_sizes(shape):
    source = """
    func.func @main(%x: tensor<?xf32>, %i: index, %j: index) -> tensor<?x?xf32> {
      %e = tensor.expand_shape %x [[0, 1]] output_shape [%i, %j]
          : tensor<?xf32> into tensor<?x?xf32>
      %r = math.absf %e : tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }"""
    x = random(*shape)
    check(run(source, x.ravel(), *np.int64(shape), declared_types=True), [np.abs(x)], 0)


def test_signed_division_wraps():
    source = """
    func.func @main(%x: tensor<2xi32>, %y: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
      %q = arith.divsi %x, %y : tensor<2xi32>
      %r = arith.remsi %x, %y : tensor<2xi32>
      return %q, %r : tensor<2xi32>, tensor<2xi32>
    }"""
    actual = run(source, np.int32([-(2**31), 7]), np.int32([-1, -2]))
    check(actual, [np.int32([-(2**31), -3]), np.int32([0, 1])])


def test_an_allocation_that_overflows_is_an_error():
    source = """
    func.func @main(%n: index) -> tensor<?x?xf32> {
      %one = arith.constant 1.0 : f32
      %r = tensor.splat %one[%n, %n] : tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }"""
    assert "program.mlir:4:12: error: " in error(source, np.int64(2**32))


def test_an_endless_loop_meets_its_deadline():
    source = """
    func.func @main(%go: i1) {
      scf.while : () -> () {
        pdev.check %go, "stopped"
        scf.condition(%go)
      } do {
        scf.yield
      }
      return
    }"""
    assert "deadline" in error(source, np.True_, flags=["--timeout", "0.05"])


@both
def test_a_for_loop_that_changes_a_size(declared):
    source = """
    func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %x) -> tensor<?xi32> {
        %b = tensor.concat dim(0) %a, %x : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
        scf.yield %b : tensor<?xi32>
      }
      return %r : tensor<?xi32>
    }"""
    check(run(source, np.int32([1, 2]), declared_types=declared), [np.int32([1, 2] * 3)])


def test_a_variable_keeps_its_size():
    source = """func.func @main(%v: !pdev.variable<tensor<?xf32>>, %x: tensor<?xf32>) {
      pdev.assign_variable %v, %x : !pdev.variable<tensor<?xf32>>
      return
    }"""
    message = error(source, random(4), random(2))
    assert message == "program.mlir:2:7: error: sizes 4 and 2 must be equal"


def test_a_reshape_to_sizes_from_the_inputs():
    source = """
    func.func @main(%x: tensor<4x3xf32>, %sizes: tensor<2xi32>) -> tensor<?x?xf32> {
      %r = tensor.reshape %x(%sizes) : (tensor<4x3xf32>, tensor<2xi32>) -> tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }"""
    check(run(source, random(4, 3), np.int32([2, 6])), [random(4, 3).reshape(2, 6)], 0)
    assert "sizes 12 and 10 must be equal" in error(source, random(4, 3), np.int32([2, 5]))


@pytest.mark.parametrize("selector, expected", [(1, 10), (2**32 + 1, 20), (-1, 20)])
def test_a_switch_reads_its_whole_selector(selector, expected):
    source = """
    func.func @main(%n: index) -> i32 {
      %ten = arith.constant 10 : i32
      %twenty = arith.constant 20 : i32
      %r = scf.index_switch %n -> i32
      case 1 { scf.yield %ten : i32 }
      default { scf.yield %twenty : i32 }
      return %r : i32
    }"""
    check(run(source, np.int64(selector)), [expected])
