# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""All that the package uses of TensorFlow's private API.

The public way to read a variable takes ten times as long, and nothing public sees every op.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, record
from tensorflow.python.ops.resource_variable_ops import BaseResourceVariable

from pdev import _native

#: Every eager op and every call of a `tf.function`, on any thread, passes through one of these.
_ENTRY_POINTS = {
    name: _native.count_calls(getattr(pywrap_tfe, name))
    for name in ("TFE_Py_Execute", "TFE_Py_ExecuteCancelable", "TFE_Py_FastPathExecute")
}
#: Our own ops are not counted.
_execute = pywrap_tfe.TFE_Py_Execute
_native.use_tensorflow(_execute, pywrap_tfe.TFE_ToDlpackCapsule, pywrap_tfe.TFE_FromDlpackCapsule)


def get_epoch() -> object:
    """While this stays equal, no program can tell that TensorFlow has written a variable.

    An op that no call waits for, as in a prefetching dataset, is noticed as time passes.
    """
    count = _native.get_call_count()
    return object() if count is None else (count, time.monotonic() // 0.1)


stop_recording = record.stop_recording
record_operation = record.record_operation
variable_accessed = pywrap_tfe.TFE_Py_TapeVariableAccessed


def is_watched(tensors: Sequence[Any]) -> bool:
    """By a tape, or by a `ForwardAccumulator`."""
    return bool(pywrap_tfe.TFE_Py_TapeSetPossibleGradientTypes(tensors)) or bool(
        pywrap_tfe.TFE_Py_PackJVPs(tensors)[1]
    )


def is_recording() -> bool:
    return not context.executing_eagerly() or record.could_possibly_record()


def get_context() -> Any:
    return context.context()._handle


def make_reader(
    device: str, handles: Sequence[Any], types: Sequence[int]
) -> Callable[[], list[Any]]:
    """Reads variables of one device in a single op, without copying them."""
    attributes = ("N", len(handles), "dtypes", list(types))
    return partial(
        _execute, get_context(), device, b"_ReadVariablesOp", handles, attributes, len(handles)
    )


def disable_copy_on_read(device: str, handle: Any) -> None:
    _execute(get_context(), device, b"DisableCopyOnRead", [handle], None, 0)


def _visit(values: Sequence[Any], check: Callable[[Any], None]) -> None:
    for value in values:
        if isinstance(value, list | tuple):
            _visit(value, check)
        else:
            check(value._handle if BaseResourceVariable in type(value).__mro__ else value)


def _run_checked(function: Callable[..., Any], check: Callable[[Any], None], *args: Any) -> Any:
    _visit(args, check)
    return function(*args)


def intercept(check: Callable[[Any], None] | None) -> None:
    """Calls `check` with each input before TensorFlow runs anything. None ends that."""
    for name, function in _ENTRY_POINTS.items():
        setattr(pywrap_tfe, name, partial(_run_checked, function, check) if check else function)
