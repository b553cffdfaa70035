# RUN: %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
import math

import numpy as np
import pytest
from pdtest import TARGETS, element_type, run, type_of

FUNCTIONS = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "atan": np.arctan,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
MAX_ULPS = 6


def sample(dtype):
    """Every binade of both signs, the ranges where results saturate, and special values."""
    size = np.dtype(dtype).itemsize
    bits = np.random.default_rng(0).bytes(60_000 * size)
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1]
    ranges = [np.linspace(-limit, limit, 20_000) for limit in (2, 10, 110)]
    return np.concatenate([np.frombuffer(bits, dtype), np.hstack([special, *ranges]).astype(dtype)])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64], ids=element_type)
def test_the_whole_range(dtype, target):
    x = sample(dtype)
    t = type_of(x)
    types = ", ".join([t] * len(FUNCTIONS))
    ops = "\n".join(f"%{name} = math.{name} %x : {t}" for name in FUNCTIONS)
    results = ", ".join(f"%{name}" for name in FUNCTIONS)
    source = f"func.func @main(%x: {t}) -> ({types}) {{ {ops}\nreturn {results} : {types} }}"

    too_far = {}
    for (name, function), actual in zip(
        FUNCTIONS.items(), run(source, x, target=target), strict=True
    ):
        with np.errstate(all="ignore"):
            exact = function(x.astype(np.float64))
            rounded = exact.astype(dtype)
            ulps = np.abs(actual - exact) / np.spacing(np.abs(rounded))
        ulps[(actual == rounded) | (np.isnan(actual) & np.isnan(rounded))] = 0
        worst = np.argmax(np.nan_to_num(ulps, nan=np.inf))
        if not ulps[worst] <= MAX_ULPS:
            too_far[name] = (x[worst], actual[worst], exact[worst], ulps[worst])
    assert not too_far
