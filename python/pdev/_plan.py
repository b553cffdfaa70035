# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Where a function runs, and how it is spread there."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pdev import _native
from pdev._captured import CapturedVariables
from pdev._program import Arguments, Program
from pdev._runtime import Runtime


@dataclass
class Plan:
    runtime: Runtime
    device: _native.Device | None
    variables: CapturedVariables
    #: For pd-compile: those of every signature, and those that depend on it.
    flags: list[str] = field(default_factory=list)
    get_layout_flags: Callable[[Arguments, Program], list[str]] | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout <= 1e9:
            raise ValueError(f"timeout needs seconds above 0 and up to 1e9, but got {self.timeout}")
