# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Where a function runs, and how it is spread there."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pdev import _native
from pdev._errors import InvalidArgumentError
from pdev._program import Arguments, Program
from pdev._runtime import Runtime
from pdev._variables import GroupVariables

_MEETING = b"func.func @leave_keep_on_devices() { return }"


@dataclass
class Plan:
    runtime: Runtime
    device: _native.Device | None
    variables: GroupVariables
    #: For pd-compile: those of every signature, and those that depend on it.
    flags: list[str] = field(default_factory=list)
    get_layout_flags: Callable[[Arguments, Program], list[str]] | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout <= 1e9:
            raise ValueError(f"timeout needs seconds above 0 and up to 1e9, but got {self.timeout}")

    def meet_other_tasks(self) -> None:
        """Makes an empty call in all tasks, before they send each other values.

        An exception in one task alone leaves the others in their next call, which would wait for
        it forever. This fails that call, and meets them once their error has brought them here.
        """
        context = self.runtime.context
        if context.task_names and self.device:
            meeting = _native.Source("", _MEETING, self.device, ["--replicate"]).compile(context)
            try:
                meeting.execute([], 0)
            except InvalidArgumentError:
                meeting.execute([], 0)
