# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""A scope in which variables stay on the devices."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pdev._runtime import Runtime

if TYPE_CHECKING:
    from pdev._binding import Binding


class _Scopes(threading.local):
    def __init__(self) -> None:
        #: For each open scope, what its calls have written, in order.
        self.open: dict[object, dict[Binding, None]] = {}


_scopes = _Scopes()


def keep(binding: "Binding") -> bool:
    """Leaves the write-back to the innermost scope. Returns False if there is none."""
    for bindings in reversed(_scopes.open.values()):
        bindings[binding] = None
        return True
    return False


@contextmanager
def keep_on_devices() -> Iterator[None]:
    """Spares this thread's calls from copying the `tf.Variable`s that they write to TensorFlow.

    The variables get their values when the scope ends, in whatever way. If TensorFlow uses one
    before that, it is copied then. Only if that needs other tasks is it a `ScopeError`.
    """
    scopes, key = _scopes.open, object()
    bindings: dict[Binding, None] = {}
    try:
        scopes[key] = bindings
        yield
    finally:
        scopes.pop(key, None)
        if kept := list(bindings):
            with Runtime.variable_lock:
                kept[0].write_back(kept)
