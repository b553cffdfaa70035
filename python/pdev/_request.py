# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What the compiler is asked for one signature, and its answers in Python's terms."""

import os
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from pdev import _native
from pdev._errors import Error
from pdev._plan import Plan
from pdev._program import Arguments, Program
from pdev._runtime import Runtime

if TYPE_CHECKING:
    from pdev._binding import Binding

_T = TypeVar("_T")
_OPTIONS = {
    "--batch": "batch=",
    "--function": "function=",
    "--memory-limit": "memory_limit=",
    "--mesh": "Mesh",
    "--microbatches": "microbatches=",
    "--pipeline": "pipeline=",
    "--shard": "layouts=",
    "--stage": "stages=",
    "--strict": "strict=True",
}


class Request:
    def __init__(self, plan: Plan, program: Program, arguments: Arguments) -> None:
        self._plan, self._program = plan, program
        self._flags = list(plan.flags)
        if plan.layouts:
            self._flags += plan.layouts.get_flags(arguments, program)
        if plan.pipeline:
            self._flags += plan.pipeline.get_flags(arguments, program)
        self.types = list(map(arguments.get_type, arguments.handles))
        self.binding: Binding | None = None
        if program.captured:
            from pdev import _binding

            with Runtime.variable_lock:
                self.binding = _binding.Binding(plan, program.captured)
            if weights := [str(len(self.types) + i) for i in self.binding.get_constant_positions()]:
                self._flags.append(f"--weights={','.join(weights)}")
            self.types += self.binding.types
        self._flags += [f"--input-type={type_}" for type_ in self.types]

    def restore(self, text: str) -> str:
        return self._program.names.restore(text)

    def translate(self, message: str) -> str:
        """It names Python's arguments and options in place of the command line's."""
        names = self._program.argument_names
        message = re.sub(r"--[a-z-]+", lambda x: _OPTIONS.get(x[0], x[0]), self.restore(message))
        message = re.sub(r"^pd-compile: error: (.*); see 'pd-compile --help'", r"\1", message)
        return re.sub(
            r"\bargument (\d+)\b",
            lambda x: names[i] if (i := int(x[1])) < len(names) else x[0],
            message,
        )

    def explain(self, error: Error) -> None:
        error.message = self.translate(error.message)
        error.args = error.message, error.location

    def _send(self, action: Callable[[_native.Source, _native.Context], _T]) -> _T:
        source = _native.Source(
            self._program.path, self._program.text, self._plan.device, self._flags
        )
        try:
            return action(source, self._plan.runtime.context)
        except Error as error:
            self.explain(error)
            raise

    def _get_captured(self) -> list[_native.Tensor]:
        with Runtime.variable_lock:
            return self.binding.get_values() if self.binding else []

    def compile(self) -> _native.Executable:
        return self._send(_native.Source.compile)

    def verify(self, inputs: Sequence[_native.Tensor]) -> None:
        values = [*inputs, *self._get_captured()]
        self._send(lambda source, context: source.verify(context, values))

    def get_ir(self, phase: str) -> str:
        return self._send(lambda source, context: source.get_ir(context, phase))

    def export(self, path: str | os.PathLike[str]) -> None:
        values = self._get_captured()
        self._send(lambda source, context: source.export(context, values, os.fspath(path)))
