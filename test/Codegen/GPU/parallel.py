# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
"""Sorts, scans, scatters and compactions, at lengths around their chunks."""

import numpy as np
import pytest
from pdtest import check, element_type, random, run, tensor

SIZES = [(1, False), (32, False), (257, False), (4201, False), (0, True), (1, True), (777, True)]
SPECIAL = np.array([np.nan, -np.nan, -0.0, 0.0, np.inf, -np.inf])


@pytest.fixture(params=SIZES, ids=str)
def size(request):
    return request.param


def run_op(op, inputs, results, is_dynamic, axis=0):
    """The inputs are %x0, %x1 and so on. In `op`, {0} and so on are the types."""

    def declare(x):
        shape = ["?" if is_dynamic and dim == axis else n for dim, n in enumerate(x.shape)]
        return tensor(shape, element_type(x.dtype))

    types = [*map(declare, inputs), *(x if isinstance(x, str) else declare(x) for x in results)]
    arguments = ", ".join(f"%x{k}: {t}" for k, t in enumerate(types[: len(inputs)]))
    returned = ", ".join(types[len(inputs) :])
    names = ", ".join(f"%r{k}" for k in range(len(results)))
    source = f"""func.func @main({arguments}) -> ({returned}) {{
      {names} = {op.format(*types)}
      return {names} : {returned}
    }}"""
    return run(source, *inputs, declared_types=is_dynamic)


def draw_keys(shape, dtype):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        pool = np.concatenate([SPECIAL, rng.normal(size=60) * 1e3]).astype(dtype)
    else:
        pool = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 60, dtype)
    return rng.choice(pool, shape)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float16, np.float32])
def test_sort(size, dtype):
    x = draw_keys((2, size[0], 3), dtype)
    order = np.int32(np.argsort(x, 1, kind="stable"))
    got = run_op("pdev.sort %x0 axis 1 : {0}, {2}", [x], [x, order], size[1], axis=1)
    check(got, [np.take_along_axis(x, order, 1), order], 0)


def test_top_k_takes_the_first_of_equals():
    x = draw_keys((3, 1000), np.int32)
    order = np.int32(np.argsort(~x, 1, kind="stable")[:, :40])
    expected = [np.take_along_axis(x, order, 1), order]
    check(run_op("pdev.top_k %x0 : {0} -> {1}, {2}", [x], expected, False), expected)


@pytest.mark.parametrize("options", ["", "exclusive reverse"])
def test_scan(size, options):
    x = random(size[0], 3, dtype=np.int32)
    expected = np.cumsum(x[::-1], 0, np.int32)[::-1] - x if options else np.cumsum(x, 0, np.int32)
    check(run_op(f"pdev.scan sum %x0 axis 0 {options} : {{0}}", [x], [x], size[1]), [expected])


@pytest.mark.parametrize("reduction", ["", "sum", "max"])
def test_scatter_with_a_frequent_target_and_stray_ones(size, reduction):
    rng = np.random.default_rng(0)
    at = np.int32(np.where(rng.random((size[0], 1)) < 0.5, 2, rng.integers(-1, 9, (size[0], 2))))
    dest, updates = random(8, 5, 3, dtype=np.int32), random(size[0], 3, dtype=np.int32)
    expected, combine = dest.copy(), {"": lambda _, x: x, "sum": np.add, "max": np.maximum}
    for (i, j), update in zip(at, updates, strict=True):
        if 0 <= i < 8 and 0 <= j < 5:
            expected[i, j] = combine[reduction](expected[i, j], update)
    op = f"pdev.scatter {reduction} %x0[%x1], %x2 : {{0}}, {{1}}, {{2}}"
    check(run_op(op, [dest, at, updates], [dest], size[1]), [expected])


def test_a_scatter_of_floats_repeats_and_is_accurate():
    dest, updates = random(50, 7), random(3000, 7) * 1000
    at = np.int32(np.arange(3000) ** 2 % 50)[:, None]
    expected, bound = np.float64(dest), np.abs(np.float64(dest))
    np.add.at(expected, at[:, 0], updates)
    np.add.at(bound, at[:, 0], abs(updates))
    op = "pdev.scatter sum %x0[%x1], %x2 : {0}, {1}, {2}"
    first, second = (run_op(op, [dest, at, updates], [dest], False)[0] for _ in range(2))
    assert first.tobytes() == second.tobytes()
    assert (abs(first - expected) <= 4 * np.finfo(np.float32).eps * bound).all()


def test_nonzero(size):
    mask = random(size[0], 3) > 0.5
    got = run_op("pdev.nonzero %x0 : {0} -> {1}", [mask], ["tensor<?x2xi64>"], size[1])
    check(got, [np.argwhere(mask)])


def test_unique_keeps_each_nan_and_one_zero(size):
    x, seen = draw_keys(size[0], np.float32), {}
    positions = np.int32([seen.setdefault(float(value), len(seen)) for value in x])
    got = run_op("pdev.unique %x0 : {0} -> {1}, {2}", [x], ["tensor<?xf32>", positions], size[1])
    check(got, [np.float32(list(seen)), positions], 0)
