# RUN: %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
"""Scatter, scan and sort."""

import numpy as np
import pytest
from pdtest import check, element_type, error, random, run

both = pytest.mark.parametrize("declared", [False, True])


def scatter(reduction, count):
    types = ["tensor<?x?xf32>", f"tensor<?x{count}xi32>", f"tensor<{'?x' * (3 - count)}f32>"]
    return f"""
    func.func @main(%x: {types[0]}, %at: {types[1]}, %new: {types[2]})
        -> ({types[0]}, {types[0]}) {{
      %r = pdev.scatter {reduction} %x[%at], %new : {", ".join(types)}
      return %r, %x : {types[0]}, {types[0]}
    }}"""


@both
@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize("reduction", ["", "sum", "min"])
def test_scatter(reduction, count, declared):
    combine = {"": lambda _, new: new, "sum": np.add, "min": np.minimum}[reduction]
    x, at = random(3, 19), np.int32([[2, 18], [0, 19], [-1, 0], [2, 18], [3, 1]])[:, :count]
    updates, expected = random(5, *x.shape[count:], seed=1), x.copy()
    for key, update in zip(map(tuple, at), updates, strict=True):
        if all(0 <= index < size for index, size in zip(key, x.shape, strict=False)):
            expected[key] = combine(expected[key], update)
    check(run(scatter(reduction, count), x, at, updates, declared_types=declared), [expected, x])


def test_scatter_checks_dynamic_sizes():
    inputs = random(3, 4), np.int32([[0]]), random(1, 2)
    assert "sizes 2 and 4 must be equal" in error(scatter("", 1), *inputs, declared_types=True)


@both
def test_scan(declared):
    source = """
    !t = tensor<?x?xi8>
    func.func @main(%x: !t) -> (!t, !t) {
      %sums = pdev.scan sum %x axis 0 exclusive : !t
      %peaks = pdev.scan umax %x axis 1 reverse : !t
      return %sums, %peaks : !t, !t
    }"""
    x = random(4, 7, dtype=np.int8)
    peaks = np.maximum.accumulate(x.view(np.uint8)[:, ::-1], 1)[:, ::-1].view(np.int8)
    check(run(source, x, declared_types=declared), [x.cumsum(0, np.int8) - x, peaks])


@both
@pytest.mark.parametrize("length", [0, 1, 2, 37, 100_000])
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_sort_is_stable(dtype, length, declared):
    is_float = dtype == np.float32
    source = f"""
    !t = tensor<?x2x{element_type(dtype)}>
    !at = tensor<?x2xi64>
    func.func @main(%x: !t) -> (!t, !at) {{
      %values, %at = pdev.sort %x axis 0 {"" if is_float else "descending unsigned"} : !t, !at
      return %values, %at : !t, !at
    }}"""
    x = np.round(random(length, 2, dtype=dtype))
    if is_float:
        x[3::11] = np.nan
    order = np.argsort(x if is_float else ~x.view(np.uint8), 0, kind="stable")
    check(run(source, x, declared_types=declared), [np.take_along_axis(x, order, 0), order], 0)


@pytest.mark.parametrize(
    "length, k", [(5, 5), (99, 7), (300, 0), (300, 200), (5000, 1), (5000, 70)]
)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int16, np.int64])
def test_top_k_keeps_the_first_of_equals(dtype, length, k):
    given, values = (f"tensor<3x{size}x{element_type(dtype)}>" for size in (length, k))
    source = f"""!at = tensor<3x{k}xi32>
    func.func @main(%x: {given}) -> ({values}, !at) {{
      %values, %at = pdev.top_k %x : {given} -> {values}, !at
      return %values, %at : {values}, !at
    }}"""
    x = np.round(random(3, length, dtype=dtype) * 4)
    x[1] = np.sort(x[1])
    keys = -x.astype(float)
    if x.dtype.kind == "f":
        x[0, 2::1000], x[0, 1], x[2], x[2, ::2] = -np.nan, np.inf, 0.0, -0.0
        keys = np.where(np.isnan(x), -np.inf, -np.minimum(x.astype(float), 1e9))
    order = np.argsort(keys, 1, kind="stable")[:, :k]
    check(run(source, x), [np.take_along_axis(x, order, 1), order], 0)
