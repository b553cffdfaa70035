# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Element types, by their numbers in the C API."""

from typing import Any

import numpy as np

NAMES = (
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
)
BFLOAT16 = NAMES.index("bfloat16")


def to_numpy(number: int) -> np.dtype[Any]:
    if number != BFLOAT16:
        return np.dtype(NAMES[number])
    try:
        import ml_dtypes
    except ImportError as error:
        raise TypeError("NumPy has no bfloat16; install ml_dtypes") from error
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def to_number(dtype: Any) -> int:
    """Takes the types of NumPy and of TensorFlow."""
    name = np.dtype(getattr(dtype, "as_numpy_dtype", dtype)).name
    if name not in NAMES:
        raise TypeError(f"a tensor cannot hold {name}; it holds booleans, integers or floats")
    return NAMES.index(name)
