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
    "complex64",
    "complex128",
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e4m3fnuz",
    "float8_e5m2fnuz",
    "float8_e4m3",
    "float8_e3m4",
    "float8_e4m3b11fnuz",
    "float8_e8m0fnu",
    "float4_e2m1fn",
    "int4",
    "uint4",
    "int2",
    "uint2",
    "void8",
)
#: DLPack would pack their elements.
SUB_BYTE = NAMES[NAMES.index("float4_e2m1fn") : -1]


def is_native(number: int) -> bool:
    """Whether NumPy itself has the type."""
    return hasattr(np, NAMES[number]) or NAMES[number] == "bool"


def to_numpy(number: int) -> np.dtype[Any]:
    name = NAMES[number]
    if is_native(number) or name == "void8":
        return np.dtype("V1" if name == "void8" else name)
    try:
        import ml_dtypes
    except ImportError as error:
        raise TypeError(f"NumPy has no {name}; install ml_dtypes") from error
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def to_number(dtype: Any) -> int:
    """Takes the types of NumPy and of TensorFlow."""
    name = np.dtype(getattr(dtype, "as_numpy_dtype", dtype)).name
    if name not in NAMES:
        raise TypeError(f"a tensor cannot hold {name}; it holds booleans and numbers")
    return NAMES.index(name)
