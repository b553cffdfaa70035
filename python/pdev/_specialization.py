# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""A function for one signature."""

import json
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pdev import _native
from pdev._errors import CompilerWarning, DeadlineExceededError
from pdev._plan import Plan
from pdev._program import Arguments, Program
from pdev._report import Report
from pdev._tensor import Tensor, Variable, to_handle


class Specialization:
    def __init__(
        self,
        plan: Plan,
        program: Program,
        arguments: Arguments,
        executable: _native.Executable | None = None,
    ) -> None:
        """It compiles `program`, unless there is an `executable`."""
        self._plan = plan
        self._program = program
        self._timeout = plan.timeout or 0.0
        self._token = object()
        self._input_count = len(arguments.handles)
        self._is_precompiled = executable is not None
        self._flags = list(plan.flags)
        if plan.get_layout_flags:
            self._flags += plan.get_layout_flags(arguments, program)
        values = [*arguments.handles.values(), *self._read_captured()]
        self._flags += [f"--input-type={value.type}" for value in values]

        self.executable = executable or self._get_source().compile(plan.runtime.context)
        if self.executable.warnings:
            warnings.warn(self.executable.warnings.strip(), CompilerWarning, stacklevel=4)
        # The first call puts the variables in their places.
        self._captured = [
            self.executable.place_argument(index, values[index])
            if isinstance(value, np.ndarray | np.generic)
            else values[index]
            for index, value in enumerate(program.captured, self._input_count)
        ]
        self._variables = [
            (position, value)
            for position, value in enumerate(program.captured)
            if not isinstance(value, np.ndarray | np.generic)
        ]

    def _read_captured(self) -> list[_native.Tensor]:
        return [
            to_handle(value, self._plan.runtime)
            if isinstance(value, np.ndarray | np.generic)
            else self._plan.variables.peek(value)
            for value in self._program.captured
        ]

    def _get_source(self, *flags: str) -> _native.Source:
        if self._is_precompiled:
            raise ValueError(f"this needs source, and '{self._program.path}' is already compiled")
        program = self._program
        return _native.Source(program.path, program.text, self._plan.device, [*self._flags, *flags])

    @contextmanager
    def _lock_variables(self) -> Iterator[None]:
        lock = self._plan.runtime.variable_lock
        if not lock.acquire(timeout=self._timeout or -1):
            raise DeadlineExceededError(f"the call waited {self._timeout:g} s for another thread's")
        try:
            yield
        finally:
            lock.release()

    def _execute_with_variables(self, handles: list[_native.Tensor]) -> list[_native.Tensor]:
        store = self._plan.variables
        with self._lock_variables():
            if store.user is not self._token:
                store.user = None
                for position, variable in self._variables:
                    index = self._input_count + position
                    self._captured[position] = store.place(variable, self.executable, index)
                store.user = self._token
            return self.executable.execute(handles + self._captured, self._timeout)

    def call(self, handles: list[_native.Tensor]) -> Any:
        if self._variables:
            outputs = self._execute_with_variables(handles)
        else:
            outputs = self.executable.execute(handles + self._captured, self._timeout)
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
                if not isinstance(variable, Variable):
                    raise TypeError(f"argument {index} is updated in place; pass a pdev.Variable")
                handles[index] = self.executable.place_argument(index, variable._handle)
                variable._handle = handles[index]
            return self.call(handles)

    def report(self) -> Report:
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"report.{suffix}") for suffix in ("txt", "html", "json")]
            source = self._get_source(*(f"--report={path}" for path in paths))
            source.compile(self._plan.runtime.context)
            text, page, data = (path.read_text("utf-8", "replace") for path in paths)
        return Report(text, page, json.loads(data))

    def verify(self, handles: Sequence[_native.Tensor]) -> None:
        self._get_source().verify(self._plan.runtime.context, [*handles, *self._read_captured()])
