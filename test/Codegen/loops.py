# RUN: %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
import numpy as np
import pytest
from pdtest import TARGETS, check, element_type, error, generic, random, run, run_generic

ADD = "%s = arith.addf %a, %b : f32\nlinalg.yield %s : f32"
both = pytest.mark.parametrize("dynamic", [False, True])


@both
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("size", [0, 1, 7, 16, 107])
def test_tails(size, target, dynamic):
    a, b = random(size), random(size, seed=1)
    check(run_generic("i;i->i", ADD, a, b, a, target=target, dynamic=dynamic), a + b)


@both
def test_broadcast_and_transpose(dynamic):
    a, b = random(19, 3, 21), random(3)
    out = np.zeros((21, 3, 19), np.float32)
    actual = run_generic("k,j,i;j->i,j,k", ADD, a, b, out, dynamic=dynamic)
    check(actual, a.T + b[:, None])


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int16, np.int64, np.float16, np.float64])
def test_element_types(dtype):
    mask, a, b = random(75) > 0, random(75, dtype=dtype), random(75, dtype=dtype, seed=1)
    if dtype is bool:
        a, b = random(75, seed=2) > 0, random(75, seed=3) > 0
    element = element_type(dtype)
    body = f"%s = arith.select %a, %b, %c : {element}\nlinalg.yield %s : {element}"
    check(run_generic("i;i;i->i", body, mask, a, b, a), np.where(mask, a, b), 0)


@both
@pytest.mark.parametrize("kept", ["", "i", "j", "k", "i,k"])
def test_sum_over_each_set_of_axes(kept, dynamic):
    a = random(5, 11, 77)
    expected = np.einsum(f"ijk->{kept.replace(',', '')}", a.astype(float))
    init = random(*expected.shape)
    body = "%s = arith.addf %a, %out : f32\nlinalg.yield %s : f32"
    check(run_generic(f"i,j,k->{kept}", body, a, init, dynamic=dynamic), expected + init, 1e-4)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "op, dtype, combine",
    [
        ("maximumf", np.float32, np.maximum),
        ("minnumf", np.float64, np.fmin),
        ("maxsi", np.int32, np.maximum),
        ("muli", np.int64, np.multiply),
        ("xori", np.int8, np.bitwise_xor),
    ],
)
def test_combiners(op, dtype, combine, target):
    # All negative, so that a neutral element of zero would win a maximum.
    a = (-np.abs(random(4, 45, dtype=dtype)) - 1).astype(dtype)
    if a.dtype.kind == "f":
        a[1, 43] = np.nan
    element = element_type(dtype)
    body = f"%s = arith.{op} %a, %out : {element}\nlinalg.yield %s : {element}"
    actual = run_generic("i,j->i", body, a, a[:, 0], target=target)
    check(actual, combine(combine.reduce(a, 1, dtype), a[:, 0]), 0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("op, winner", [("maximumf", 0.0), ("minimumf", -0.0)])
def test_zeros_are_ordered(op, winner, target):
    a = np.full((101, 100), -winner, np.float32)
    np.fill_diagonal(a, winner)
    body = f"%s = arith.{op} %a, %out : f32\nlinalg.yield %s : f32"
    actual = run_generic("i,j->i", body, a, np.full(101, -winner, np.float32), target=target)
    assert actual.tobytes() == np.float32([winner] * 100 + [-winner]).tobytes()


def test_a_reduction_that_is_not_associative_keeps_its_order():
    a, expected = random(20, 9), np.zeros(20, np.float32)
    body = "%s = arith.subf %a, %out : f32\nlinalg.yield %s : f32"
    actual = run_generic("i,j->i", body, a, expected)
    for column in a.T:
        expected = column - expected
    check(actual, expected, 0)


@both
def test_indices(dynamic):
    body = """%i = linalg.index 0 : index
              %j = linalg.index 1 : index
              %k = arith.constant 100 : index
              %row = arith.muli %i, %k : index
              %n = arith.subi %row, %j : index
              %s = arith.index_cast %n : index to i32
              linalg.yield %s : i32"""
    actual = run_generic("->i,j", body, np.zeros((3, 37), np.int32), dynamic=dynamic)
    check(actual, np.arange(3)[:, None] * 100 - np.arange(37))


def test_maps_that_are_not_linear():
    a = random(4)
    body = "linalg.yield %a : f32"
    check(run_generic("i mod 4->i", body, a, random(12)), np.tile(a, 3), 0)


def test_a_body_with_control_flow():
    a = random(3, 20)
    body = """%z = arith.constant 0.0 : f32
              %p = arith.cmpf ogt, %a, %z : f32
              %j = linalg.index 1 : index
              %s = scf.if %p -> f32 {
                %n = arith.index_cast %j : index to i32
                %f = arith.sitofp %n : i32 to f32
                scf.yield %f : f32
              } else {
                scf.yield %a : f32
              }
              linalg.yield %s : f32"""
    check(run_generic("i,j->i,j", body, a, a), np.where(a > 0, np.arange(20), a), 0)


@both
def test_outputs_that_are_not_written_keep_their_values(dynamic):
    a, square, copy = random(3), random(3, 3), "linalg.yield %a : f32"
    expected = np.where(np.eye(3), a, square)
    check(run_generic("i->i,i", copy, a, square, dynamic=dynamic), expected, 0)
    check(run_generic("i,j->i", copy, random(3, 0), a, dynamic=dynamic), a, 0)


@pytest.mark.parametrize("window, index", [("i mod 4", 3), ("i - k + 1", 5)])
def test_a_window_out_of_range_is_an_error(window, index):
    types = ["tensor<?xf32>"] * 3
    op = generic(f"{window};k->i", types, ADD, init="%arg2")
    source = f"""func.func @main(%arg0: {types[0]}, %arg1: {types[0]}, %arg2: {types[0]})
        -> {types[0]} {{ {op} return %r : {types[0]} }}"""
    message = error(source, random(index), random(2), random(5), declared_types=True)
    assert message.endswith(f"index {index} is not in [0, {index})")


def test_a_reduction_of_indices():
    source = """func.func @main(%x: tensor<40xindex>, %init: tensor<index>) -> tensor<index> {
      %r = linalg.reduce { arith.maxsi } ins(%x : tensor<40xindex>) outs(%init : tensor<index>)
          dimensions = [0]
      return %r : tensor<index>
    }"""
    x = random(40, dtype=np.int64)
    check(run(source, x, x[0]), [x.max()])
