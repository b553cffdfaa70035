# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What a traced function captures, as the arguments of one program."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pdev import _captured, _eager, _native, _scope
from pdev._captured import Captured, import_tensor
from pdev._errors import Error
from pdev._plan import Plan
from pdev._program import OutdatedError
from pdev._runtime import Runtime
from pdev._tensorflow import as_variable

#: Starts the layout of a copy that calls write. One that they only read can be a plain tensor.
_WRITTEN = "written "


class _Constant:
    """A captured tensor. It never changes, so its copies are never dropped."""

    def __init__(self, tensor: Any) -> None:
        self.seen = tensor
        self.copies: dict[str, _native.Tensor] = {}

    def get_value(self, runtime: Runtime) -> _native.Tensor:
        return import_tensor(self.seen, runtime)


_constants: weakref.WeakValueDictionary[int, _Constant] = weakref.WeakValueDictionary()


@dataclass
class _Argument:
    source: Captured | _Constant
    type: str
    index: int = 0
    layout: str = ""


def _release(uses: list[tuple[Captured, str]]) -> None:
    for captured, layout in uses:
        captured.users[layout] -= 1
    # The collector may run this on any thread, which must not wait for a call.
    _released.extend(captured for captured, _ in uses)
    if Runtime.variable_lock.acquire(blocking=False):
        try:
            _free_released()
        finally:
            Runtime.variable_lock.release()


_released: list[Captured] = []


def _free_released() -> None:
    while _released:
        _released.pop().release_unused()


class Binding:
    """Callers hold `Runtime.variable_lock`."""

    def __init__(self, plan: Plan, values: Sequence[Any]) -> None:
        self._plan = plan
        #: The layout of a value on the host.
        self._host = f"in {plan.runtime.serial}"
        sources = [
            _captured.capture(x) if as_variable(x) is not None
            else _constants.setdefault(id(x), _Constant(x))
            for x in values
        ]  # fmt: skip
        self._variables = [source for source in sources if isinstance(source, Captured)]
        self._readers: list[tuple[list[Captured], Callable[[], list[Any]]]] = []
        for device in {captured.device for captured in self._variables}:
            group = [captured for captured in self._variables if captured.device == device]
            handles, types = [x.resource() for x in group], [x.type for x in group]
            self._readers.append((group, _eager.make_reader(device, handles, types)))

        self._uses: list[tuple[Captured, str]] = []
        weakref.finalize(self, _release, self._uses).atexit = False
        for captured in self._variables:
            self._use(captured, self._host)
        self._epoch: object = None
        self.refresh()
        self._arguments = [_Argument(x, import_tensor(x.seen, plan.runtime).type) for x in sources]
        self._slots: list[tuple[dict[str, _native.Tensor], str]] = []
        self.writes: list[tuple[Captured, str]] = []

    def _use(self, captured: Captured, layout: str) -> None:
        captured.users[layout] += 1
        self._uses.append((captured, layout))

    @property
    def types(self) -> list[str]:
        return [argument.type for argument in self._arguments]

    def get_constant_positions(self) -> list[int]:
        return [i for i, x in enumerate(self._arguments) if isinstance(x.source, _Constant)]

    def refresh(self) -> None:
        """Notices what TensorFlow has written."""
        if (epoch := _eager.get_epoch()) == self._epoch:
            return
        for group, read in self._readers:
            tensors = read()
            for position in _native.find_moved(group, tensors):
                group[position].notice(tensors[position])
        self._epoch = epoch

    def get_values(self) -> list[_native.Tensor]:
        self.refresh()
        return [argument.source.get_value(self._plan.runtime) for argument in self._arguments]

    def attach(self, executable: _native.Executable, first: int) -> None:
        """The captured values are the arguments from index `first` on."""
        for index, argument in enumerate(self._arguments, first):
            source, is_written = argument.source, executable.get_argument(index).is_written
            layout = f"in {self._plan.runtime.serial}: {executable.describe_layout(index)}"
            argument.index, argument.layout = index, _WRITTEN + layout if is_written else layout
            self._slots.append((source.copies, argument.layout))
            if isinstance(source, Captured):
                self._use(source, argument.layout)
                if is_written:
                    source.spans_tasks |= self._plan.spans_tasks
                    self.writes.append((source, argument.layout))
                    self._plan.variables.written[source] = argument.layout

    def _place(self, argument: _Argument, executable: _native.Executable) -> _native.Tensor:
        source, layout = argument.source, argument.layout
        copy = source.copies.get(layout) or source.copies.get(_WRITTEN + layout)
        if copy is None:
            # All layouts come from one handle, so that they share what is prepared from it.
            value = source.copies.get(self._host) or source.get_value(self._plan.runtime)
            if value.type != argument.type:
                raise OutdatedError
            is_written = layout.startswith(_WRITTEN)
            if not is_written:
                value.freeze()  # TensorFlow never writes to memory that a tensor still shows.
                source.copies[self._host] = value
            place = executable.place_argument if is_written else executable.place_tensor
            copy = place(argument.index, value)
            copy.freeze()
        source.copies[layout] = copy
        return copy

    def execute(
        self,
        executable: _native.Executable,
        inputs: list[_native.Tensor],
        rest: list[_native.Tensor],
        timeout: float,
        trace: _native.Trace | None,
    ) -> list[_native.Tensor]:
        """The captured values go between `inputs` and `rest`."""
        _free_released()
        self.refresh()
        try:
            own = [copies[layout] for copies, layout in self._slots]
        except KeyError:
            own = []
        own = own or [self._place(argument, executable) for argument in self._arguments]
        is_kept = bool(self.writes) and _scope.keep(self)
        if is_kept:
            _captured.guard()
        host = self._plan.runtime.host
        try:
            return _native.execute_step(
                executable, inputs + own + rest, timeout, trace, self.writes, host, not is_kept
            )
        except Error:
            # There may have been no memory for TensorFlow's copy of the new values.
            if any(captured.is_ahead for captured, _ in self.writes):
                _captured.guard()
            raise

    @staticmethod
    def write_back(bindings: Sequence["Binding"]) -> None:
        """Assigns what their calls have left on the devices."""
        # An exception in one task alone leaves the others waiting for it in a call or a transfer.
        for runtime in {x._plan.runtime: None for x in bindings if x._plan.spans_tasks}:
            runtime.context.resynchronize()
        written = [captured for binding in bindings for captured, _ in binding.writes]
        try:
            for binding in bindings:
                binding.refresh()
        finally:
            _native.write_back(written)
            _captured.unguard_if_current()
