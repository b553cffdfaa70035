# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""One TensorFlow op at a time."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from pdev import _dtypes, _native
from pdev._runtime import DeviceLike, Runtime, get_runtime
from pdev._tensor import Tensor, holds_arrays, is_array, to_handle


def _set_attribute(target: _native.Op, name: str, value: Any) -> None:
    if is_array(value) and not isinstance(value, type | np.generic):
        raise TypeError(f"{name} is a tensor, and an op takes its inputs by position")
    if isinstance(value, str) and value in _dtypes.NAMES:
        target.set_type(name, _dtypes.to_number(value))
    elif name == "shape":
        target.set_shape(name, [-1 if size is None else size for size in value])
    elif isinstance(value, bool | np.bool_):
        target.set_bool(name, bool(value))
    elif isinstance(value, Integral):
        target.set_int(name, int(value))
    elif isinstance(value, Real):
        target.set_float(name, float(value))
    elif isinstance(value, str):
        target.set_string(name, value)
    elif not isinstance(value, list | tuple):
        target.set_type(name, _dtypes.to_number(value))
    elif all(isinstance(item, Integral) for item in value):
        target.set_ints(name, [int(item) for item in value])
    else:
        target.set_floats(name, [float(item) for item in value])


def execute(
    runtime: Runtime,
    device: _native.Device | None,
    name: str,
    inputs: tuple[Any, ...],
    attributes: dict[str, Any],
) -> Any:
    target = _native.Op(runtime.context, name)
    for key, value in attributes.items():
        if value is not None:
            _set_attribute(target, key, value)
    # As in tf.raw_ops, a list of tensors is that many inputs.
    values = [item for value in inputs for item in (value if holds_arrays(value) else [value])]
    handles = [to_handle(value, runtime) for value in values]
    results = [Tensor(handle) for handle in target.execute(device, handles)]
    return results[0] if len(results) == 1 else tuple(results) or None


def op(name: str, /, *inputs: Any, device: DeviceLike | None = None, **attributes: Any) -> Any:
    """Runs an op of `tf.raw_ops` on `device`, or where its inputs are. It needs no TensorFlow.

    Returns None, a tensor, or a tuple of them.
    """
    runtime = get_runtime()
    target = None if device is None else runtime.find(device)
    return execute(runtime, target, name, inputs, attributes)
