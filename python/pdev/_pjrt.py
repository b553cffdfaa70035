# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What the PJRT plugin offers besides PJRT: cancellation, and callbacks."""

import atexit
import contextlib
import ctypes
import functools
import math
import secrets
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pdev import _native

PATH = str(Path(_native.__file__).with_name("libpdev_pjrt.so"))


@dataclass
class Callback:
    function: Callable[..., Sequence[Any]]
    #: Each has a shape and a dtype.
    inputs: Sequence[Any]
    outputs: Sequence[Any]

    def run(self, addresses: Any) -> None:
        arrays = [_view(addresses[i], x) for i, x in enumerate([*self.inputs, *self.outputs])]
        results = self.function(*(x.copy() for x in arrays[: len(self.inputs)]))
        for i, (target, given) in enumerate(zip(arrays[len(self.inputs) :], results, strict=True)):
            result = np.asarray(given)
            if (result.shape, result.dtype) != (target.shape, target.dtype):
                raise TypeError(
                    f"result {i} of the callback must be {target.dtype}{list(target.shape)}, "
                    f"but is {result.dtype}{list(result.shape)}"
                )
            target[...] = result


class Registration:
    """Programs name a callback by `id`. It stays while this or such a program exists."""

    def __init__(self, callback: Callback) -> None:
        for number in list(_unregistered):
            if not load().pdev_pjrt_holds_callback(ctypes.c_int64(number)):
                _unregistered.discard(number)
                _callbacks.pop(number, None)
        # A program from another process must not find one of ours.
        self.id = secrets.randbits(62)
        _callbacks[self.id] = callback
        weakref.finalize(self, _unregistered.add, self.id)


_callbacks: dict[int, Callback] = {}
_unregistered: set[int] = set()
#: By thread. A `threading.local` would not outlast a call from a thread that is not Python's.
_messages: dict[int, ctypes.Array[ctypes.c_char]] = {}


def _view(address: int | None, spec: Any) -> np.ndarray[Any, Any]:
    size = math.prod(spec.shape) * spec.dtype.itemsize
    memory = (ctypes.c_char * size).from_address(address or 0) if size else bytearray()
    return np.frombuffer(memory, spec.dtype).reshape(spec.shape)


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int64, ctypes.POINTER(ctypes.c_void_p))  # type: ignore[misc]
def _run_callback(number: int, addresses: Any) -> int | None:
    try:
        if number not in _callbacks:
            raise LookupError("the program was made by another process")
        _callbacks[number].run(addresses)
    except BaseException:
        text = f"a callback failed:\n{traceback.format_exc()}".encode(errors="replace")
        _messages[threading.get_ident()] = message = ctypes.create_string_buffer(text)
        return ctypes.addressof(message)
    return None


def _finish() -> None:
    """Only the effects of the unfinished calls could still be seen, and they may never end."""
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        # JAX reports the errors as it waits for them again.
        with contextlib.suppress(jax.errors.JaxRuntimeError, KeyboardInterrupt):
            jax.effects_barrier()
    load().pdev_pjrt_cancel()


@functools.cache
def load() -> ctypes.CDLL:
    library = ctypes.CDLL(PATH)
    library.pdev_pjrt_set_callback(_run_callback)
    atexit.register(_finish)
    return library
