# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Compares a system's results with the reference."""

import numpy as np
from models import Model
from system import Failure
from workloads import Array, Workload

TOLERANCE = 1e-4
UPDATE_TOLERANCE = 1e-3  # Rounding a new weight to f32 alone costs 3e-5 of its update.
BF16_TOLERANCE = 2**-7  # One step of its mantissa.
MODEL_TOLERANCE, LOW_PRECISION_TOLERANCE = 1e-3, 5e-2


def result_error(
    workload: Workload, inputs: list[Array], want: list[Array], got: list[Array]
) -> float:
    """The worst error, relative to each result's largest element. Raises if it is too big.

    New weights are judged by the size of their update, or a wrong gradient could pass.
    """
    if len(got) != len(want):
        raise Failure(f"{len(got)} results, expected {len(want)}")
    worst = 0.0
    for k, (expected, actual) in enumerate(zip(want, got, strict=False)):
        if actual.dtype != np.float32 or actual.shape != expected.shape:
            raise Failure(
                f"result {k} is {actual.dtype}{actual.shape}, expected float32{expected.shape}"
            )
        old, tolerance = (inputs[k], UPDATE_TOLERANCE) if k < workload.updated else (0, TOLERANCE)
        tolerance = BF16_TOLERANCE if workload.is_bf16 else tolerance
        error = float(np.abs(actual - expected).max() / np.abs(expected - old).max())
        if not error <= tolerance:  # Also true of NaN.
            raise Failure(f"result {k} is wrong: relative error {error:.1e} > {tolerance:.0e}")
        worst = max(worst, error)
    return worst


def model_error(model: Model, want: list[Array], got: list[Array]) -> float:
    """The worst error, relative to each result's norm. Raises if it is too big."""
    tolerance = MODEL_TOLERANCE if model.precision == "float32" else LOW_PRECISION_TOLERANCE
    worst = 0.0
    for k, (expected, actual) in enumerate(zip(want, got, strict=True)):
        if actual.shape != expected.shape:
            raise Failure(f"result {k} has the shape {actual.shape}, expected {expected.shape}")
        error = float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
        if not error <= (0 if model.task == "generate" else tolerance):
            raise Failure(f"result {k} is wrong: relative error {error:.1e}")
        worst = max(worst, error)
    return worst
