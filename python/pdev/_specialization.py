# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""A function for one signature."""

import json
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pdev import _native
from pdev._errors import CompilerWarning
from pdev._plan import Plan
from pdev._program import Arguments, Program
from pdev._report import Report
from pdev._runtime import Runtime
from pdev._tensor import Tensor, Variable

if TYPE_CHECKING:
    from pdev._binding import Binding


@dataclass
class State:
    """Arguments that a program supplies itself: its weights, and the counters of random ops.

    They are kept here, so that they survive the unloading of the program.
    """

    #: By index and type.
    values: dict[tuple[int, str], _native.Tensor] = field(default_factory=dict)
    #: Stands for the program that they were last laid out for.
    user: object = None


class Specialization:
    def __init__(
        self,
        plan: Plan,
        program: Program,
        arguments: Arguments,
        state: State,
        executable: _native.Executable | None = None,
    ) -> None:
        """It compiles `program`, unless there is an `executable`."""
        self._plan = plan
        self._program = program
        self._timeout = plan.timeout or 0.0
        self._token = object()
        self._is_precompiled = executable is not None
        self._flags = list(plan.flags)
        if plan.get_layout_flags:
            self._flags += plan.get_layout_flags(arguments, program)
        types = [handle.type for handle in arguments.handles.values()]
        self._binding: Binding | None = None
        if program.captured:
            from pdev import _binding

            with Runtime.variable_lock:
                self._binding = _binding.Binding(plan, program.captured)
            if weights := [str(len(types) + i) for i in self._binding.get_constant_positions()]:
                self._flags.append(f"--weights={','.join(weights)}")
            types += self._binding.types
        self._flags += [f"--input-type={type_}" for type_ in types]

        self.executable = executable or self._get_source().compile(plan.runtime.context)
        if self.executable.warnings:
            warnings.warn(self.executable.warnings.strip(), CompilerWarning, stacklevel=4)
        self.size = 0 if executable else program.get_size()
        self.last_use = 0
        self._state = state
        self._state_keys: list[tuple[int, str]] = []
        with Runtime.variable_lock:
            if self._binding:
                self._binding.attach(self.executable, len(arguments.handles))
            if not executable and len(types) == self.executable.input_count:
                for index in range(len(types), self.executable.argument_count):
                    first = self.executable.share_argument(index)
                    self._state_keys.append((index, first.type))
                    state.values.setdefault(self._state_keys[-1], first)

    def _require_source(self) -> None:
        if self._is_precompiled:
            raise ValueError(f"this needs source, and '{self._program.path}' is already compiled")

    def _get_source(self) -> _native.Source:
        self._require_source()
        program = self._program
        return _native.Source(program.path, program.text, self._plan.device, self._flags)

    def _lock_variables(self) -> AbstractContextManager[Any]:
        lock = Runtime.variable_lock
        return _native.TimedLock(lock, self._timeout) if self._timeout else lock

    def _place_state(self) -> list[_native.Tensor]:
        state, values = self._state, self._state.values
        if state.user is not self._token:
            state.user = None
            for key in self._state_keys:
                values[key] = self.executable.place_argument(key[0], values[key])
            state.user = self._token
        return [values[key] for key in self._state_keys]

    def _execute_with_variables(self, handles: list[_native.Tensor]) -> list[_native.Tensor]:
        with self._lock_variables():
            state = self._place_state()
            if self._binding:
                return self._binding.execute(self.executable, handles, state, self._timeout)
            return self.executable.execute(handles + state, self._timeout)

    def call(self, handles: list[_native.Tensor]) -> Any:
        if self._binding or self._state_keys:
            outputs = self._execute_with_variables(handles)
        else:
            outputs = self.executable.execute(handles, self._timeout)
        results = list(map(Tensor, outputs))
        if self._program.build_result:
            return self._program.build_result(results)
        return results[0] if len(results) == 1 else tuple(results) or None

    def call_with_leaves(self, arguments: Arguments) -> Any:
        """Also lays out each `Variable` that the program updates."""
        leaves = [arguments.leaves[position] for position in arguments.handles]
        handles = list(arguments.handles.values())
        updated = [
            index
            for index in range(min(len(leaves), self.executable.argument_count))
            if self.executable.get_argument(index).is_variable
        ]
        if not updated:
            return self.call(handles)
        with self._lock_variables():
            for index in updated:
                variable = leaves[index]
                if isinstance(variable, Variable):
                    handles[index] = self.executable.place_argument(index, variable._handle)
                    variable._handle = handles[index]
                elif self.executable.get_argument(index).is_written:
                    raise TypeError(f"argument {index} is updated in place; pass a pdev.Variable")
            return self.call(handles)

    def report(self) -> Report:
        self._require_source()
        text, page, data = (
            self.executable.get_report(extension).decode(errors="replace")
            for extension in (".txt", ".html", ".json")
        )
        return Report(text, page, json.loads(data))

    def verify(self, handles: Sequence[_native.Tensor]) -> None:
        with self._lock_variables():
            captured = self._binding.get_values() if self._binding else []
        self._get_source().verify(self._plan.runtime.context, [*handles, *captured])
