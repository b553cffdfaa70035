# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The one value of each `tf.Variable` that functions capture.

TensorFlow's variable holds the value, and copies on the devices are caches of it that all
functions share. A call assigns what it wrote before it returns.

TensorFlow never writes to memory that a tensor still shows. So keeping the tensor that was last
seen makes every write move the variable, and a comparison of addresses notices it.

Callers hold `Runtime.variable_lock`.
"""

import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from pdev import _eager, _native
from pdev._errors import Error, ScopeError
from pdev._runtime import Runtime
from pdev._tensor import Tensor, to_handle


def _get_leaves(handle: _native.Tensor) -> list[_native.Tensor]:
    if handle.is_global or not handle.device.components:
        return [handle]
    return [leaf for part in handle.unpack() for leaf in _get_leaves(part)]


def _differ(values: Iterator[_native.Tensor]) -> bool:
    """It takes all values, since in a cluster the other tasks send them."""
    contents = (np.asarray(Tensor(value)).tobytes() for value in values)
    first = next(contents)
    return sum(other != first for other in contents) > 0


def import_tensor(tensor: Any, runtime: Runtime) -> _native.Tensor:
    """One of TensorFlow's, on the host. It never changes, so its memory is shared."""
    return to_handle(tensor if "CPU" in tensor.device else tensor.numpy(), runtime)


class Captured(_native.Mirror):
    """It lives as long as the variable's handle."""

    def __init__(self, variable: Any) -> None:
        if not variable.is_initialized():
            raise ValueError(
                f"{variable.name} has no value: a variable that starts from an argument needs one "
                "call in TensorFlow first"
            )
        self.name, self.device = variable.name, variable.device
        self.type = variable.dtype.as_datatype_enum
        key, table = id(variable.handle), _table
        reference = weakref.ref(variable.handle, lambda _: table.pop(key, None))
        super().__init__(_eager.get_context(), self.device, reference, self.type)
        #: How many loaded programs take each layout.
        self.users: Counter[str] = Counter()
        #: Whether writing it back may need the other tasks.
        self.spans_tasks = False
        #: `seen`, if the user has chosen it among the replicas.
        self._chosen: weakref.ref[Any] | None = None

    def _read(self) -> Any:
        return _eager.make_reader(self.device, [self.resource()], [self.type])()[0]

    def refresh(self) -> None:
        if not self.shows(tensor := self._read()):
            self.notice(tensor)

    def notice(self, moved: Any) -> None:
        """`moved` was read from the variable, and is not what was last seen."""
        # After a sparse op such as tf.gather, TensorFlow copies on each read and writes in place.
        _eager.disable_copy_on_read(self.device, self.resource())
        current = self._read()
        # A gather must keep the replicas, and an assignment must reset them, even if it gives
        # the first one's value.
        was_sparse = not _native.share_memory(moved, current)
        if was_sparse and self.has_bytes_of(current) and current.shape == self.seen.shape:
            self.seen = current
        elif self.is_ahead:
            self.seen = current
            raise ScopeError(
                f"{self.name} was assigned inside pdev.keep_on_devices(), while its value was on "
                "the devices; that assignment is undone"
            )
        else:
            self.drop_copies()
            self.seen = current

    def drop_copies(self) -> None:
        self.written = None
        self.copies.clear()

    def get_value(self, runtime: Runtime) -> _native.Tensor:
        """The value on the host, or the first replica's."""
        _native.write_back([self])
        return import_tensor(self.seen, runtime)

    def get_replicas(self) -> list[_native.Tensor]:
        """Empty unless the last write was that of a function on several components."""
        leaves = _get_leaves(self.copies[self.written]) if self.written else []
        return leaves if len(leaves) > 1 else []

    def show(self, component: int | None, runtime: Runtime) -> bool:
        """Gives TensorFlow one replica. Returns whether that was a choice left to us."""
        replicas = self.get_replicas()
        if not 0 <= (component or 0) < len(replicas):
            raise ValueError(f"there is no component {component} among {len(replicas)}")
        assert self.written
        self.assign(replicas[component or 0])
        self._chosen = weakref.ref(self.seen)
        for layout in [
            x for x, copy in self.copies.items() if copy is not self.copies[self.written]
        ]:
            del self.copies[layout]
        return component is None and _differ(x.broadcast(runtime.host) for x in replicas)

    def adopt_choice(self) -> None:
        """Makes all replicas the one that `show` chose, unless a call has written them since."""
        if self._chosen and self._chosen() is self.seen and not self.is_ahead:
            self.drop_copies()

    def release_unused(self) -> None:
        """Frees what no loaded program takes, unless it is the only copy of a value."""
        for layout in [layout for layout in self.copies if not self.users[layout]]:
            if layout == self.written:
                if self.is_ahead or self._has_own_replicas():
                    continue
                self.written = None
            del self.copies[layout]
        if not self.copies and not self.users.total():
            self.seen = None

    def _has_own_replicas(self) -> bool:
        # Replicas in other tasks cannot be read from here, and so stay.
        with suppress(Error):
            return bool(replicas := self.get_replicas()) and _differ(x.read() for x in replicas)
        return True


#: By the identity of the handle, which several of Python's variable objects may share.
_table: dict[int, Captured] = {}


def capture(variable: Any) -> Captured:
    key = id(variable.handle)
    if key not in _table:
        _table[key] = Captured(variable)
    return _table[key]


def get_all_of(variable: Any, runtime: Runtime) -> _native.Tensor:
    """The current value, with all its replicas."""
    captured = _table.get(id(variable.handle))
    if captured and captured.written:
        captured.refresh()
    if captured and captured.written and (captured.is_ahead or captured.get_replicas()):
        return captured.copies[captured.written].read()
    return to_handle(variable.numpy(), runtime)


def _bring_up_to_date(value: Any) -> None:
    captured = _table.get(id(value))
    if captured is None or not captured.is_ahead:
        return
    # Another thread's call may be about to write it back.
    with Runtime.variable_lock:
        if captured.is_ahead and captured.spans_tasks:
            raise ScopeError(
                f"TensorFlow cannot use {captured.name} while its value is on the devices of "
                "several tasks; leave pdev.keep_on_devices() first, or call write_back() in all"
            )
        captured.refresh()
        _native.write_back([captured])


_is_guarded = False


def guard() -> None:
    """Keeps TensorFlow from using a variable whose devices are ahead of it."""
    global _is_guarded
    if not _is_guarded:
        _eager.intercept(_bring_up_to_date)
        _is_guarded = True


def unguard_if_current() -> None:
    global _is_guarded
    if _is_guarded and not any(captured.is_ahead for captured in list(_table.values())):
        _is_guarded = False
        _eager.intercept(None)


# From here on, TensorFlow's ops are counted.
_eager.intercept(None)
