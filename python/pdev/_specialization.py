# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""A function for one signature."""

import json
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from pdev import _native
from pdev._errors import Error
from pdev._plan import Plan
from pdev._program import Arguments, Program
from pdev._report import Report
from pdev._request import Request
from pdev._runtime import Runtime
from pdev._tensor import Tensor, Variable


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
        self._program = program
        self._timeout = plan.timeout or 0.0
        self._token = object()
        self._is_precompiled = executable is not None
        self.captured, self.dynamic = program.captured, arguments.dynamic
        self.request = Request(plan, program, arguments)
        self._binding = self.request.binding

        self.executable = executable or self.request.compile()
        printed = self.request.translate(self.executable.warnings).strip()
        self.warnings = re.split(r"\n(?=.*\bwarning: )", printed) if printed else []
        self.size = 0 if executable else program.get_size()
        self.last_use = 0
        self._state = state
        self._state_keys: list[tuple[int, str]] = []
        with Runtime.variable_lock:
            if self._binding:
                self._binding.attach(self.executable, len(arguments.handles))
            if not executable and len(self.request.types) == self.executable.input_count:
                for index in range(len(self.request.types), self.executable.argument_count):
                    first = self.executable.share_argument(index)
                    self._state_keys.append((index, first.type))
                    state.values.setdefault(self._state_keys[-1], first)

    def require_source(self) -> None:
        if self._is_precompiled:
            raise ValueError(f"this needs source, and '{self._program.path}' is already compiled")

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

    def _execute(
        self, handles: list[_native.Tensor], trace: _native.Trace | None
    ) -> list[_native.Tensor]:
        if not self._binding and not self._state_keys:
            return self.executable.execute(handles, self._timeout, trace)
        with self._lock_variables():
            state = self._place_state()
            if self._binding:
                return self._binding.execute(self.executable, handles, state, self._timeout, trace)
            return self.executable.execute(handles + state, self._timeout, trace)

    def call(self, handles: list[_native.Tensor], trace: _native.Trace | None = None) -> Any:
        try:
            outputs = self._execute(handles, trace)
        except Error as error:
            self.request.explain(error)
            raise
        results = list(map(Tensor, outputs))
        if self._program.build_result:
            return self._program.build_result(results)
        return results[0] if len(results) == 1 else tuple(results) or None

    def call_with_leaves(self, arguments: Arguments, trace: _native.Trace | None = None) -> Any:
        """Also lays out each `Variable` that the program updates."""
        leaves = [arguments.leaves[position] for position in arguments.handles]
        handles = list(arguments.handles.values())
        updated = [
            index
            for index in range(min(len(leaves), self.executable.argument_count))
            if self.executable.get_argument(index).is_variable
        ]
        if not updated:
            return self.call(handles, trace)
        with self._lock_variables():
            for index in updated:
                variable = leaves[index]
                if isinstance(variable, Variable):
                    handles[index] = self.executable.place_argument(index, variable._handle)
                    variable._handle = handles[index]
                elif self.executable.get_argument(index).is_written:
                    raise TypeError(f"argument {index} is updated in place; pass a pdev.Variable")
            return self.call(handles, trace)

    def report(self) -> Report:
        self.require_source()
        text, page, data = (
            self.request.restore(self.executable.get_report(extension).decode(errors="replace"))
            for extension in (".txt", ".html", ".json")
        )
        return Report(text, page, json.loads(data))

    def verify(self, handles: Sequence[_native.Tensor]) -> None:
        self.require_source()
        self.request.verify(handles)
