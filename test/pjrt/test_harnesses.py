"""A seeded sample of the cases in JAX's wheel. PDEV_CASES=all runs them all."""

import os
import random
import re

import jax
import numpy as np
import pytest
from draws import FIRST_SEED

with jax.enable_x64():
    from jax._src.internal_test_util import test_harnesses

#: By a pattern for their names.
DIFFERENT = {
    "sort_multiple_arrays.*int32.*isstable_False": "XLA leaves equal keys in another order",
    "approx_top_k_large_True.*bfloat16": "XLA leaves equal values in another order",
    "approx_top_k_large_True_max_True_op_float16": "XLA leaves equal values in another order",
    "conv.*lhs_complex64.*preferred_complex128": "XLA sums in f32, and we sum in f64",
}
TOLERANCES = {"bfloat16": 4e-2, "float16": 1e-2, "float32": 1e-3, "float64": 1e-8}
ALL = sorted(test_harnesses.all_harnesses, key=lambda harness: harness.fullname)
COUNT = os.environ.get("PDEV_CASES", "150")
CHOSEN = ALL if COUNT == "all" else random.Random(FIRST_SEED).sample(ALL, int(COUNT))


def run(harness, platform):
    with jax.enable_x64(), jax.default_device(jax.devices(platform)[0]):
        arguments = map(jax.device_put, harness.dyn_args_maker(np.random.RandomState(0)))
        results = jax.tree.leaves(jax.jit(harness.dyn_fun)(*arguments))
        is_key = [jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key) for x in results]
        return [
            np.asarray(jax.random.key_data(x) if key else x)
            for x, key in zip(results, is_key, strict=True)
        ]


def keep_defined(harness, results):
    """Without the phases of vectors, a null space's basis, or the other triangle of a factor."""
    if harness.group_name == "svd" and len(results) == 3:
        values, left, right = results
        results = [values, left[..., : values.shape[-1]], right[..., : values.shape[-1], :]]
    if harness.group_name in ("eigh", "svd"):
        return [abs(x) for x in results]
    if harness.group_name == "cholesky":
        return [np.tril(x) for x in results]
    return results


@pytest.mark.parametrize("harness", CHOSEN, ids=lambda x: re.sub(r"0x\w+", "", x.fullname))
def test_harness(harness):
    try:
        expected = run(harness, "cpu")
    except Exception as error:
        pytest.skip(f"XLA:CPU does not run it: {type(error).__name__}")
    for pattern, reason in DIFFERENT.items():
        if re.match(pattern, harness.fullname):
            pytest.xfail(reason)
    results = run(harness, "pdev")
    for actual, wanted in zip(
        *(keep_defined(harness, x) for x in (results, expected)), strict=True
    ):
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        if not jax.numpy.issubdtype(wanted.dtype, np.inexact):
            np.testing.assert_array_equal(actual, wanted)
            continue
        tolerance = TOLERANCES.get(wanted.real.dtype.name, 0)
        actual, wanted = (
            x.astype(complex if x.dtype.kind == "c" else float) for x in (actual, wanted)
        )
        sizes = abs(wanted[np.isfinite(wanted) & (wanted != 0)])
        typical = np.median(sizes) if sizes.size else 1
        np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance * typical)
