# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Where a function runs, and how it is spread there."""

from dataclasses import dataclass, field
from functools import cached_property

from pdev import _native
from pdev._layouts import LayoutRules
from pdev._pipeline import PipelineRules
from pdev._runtime import Runtime
from pdev._variables import GroupVariables


@dataclass
class Plan:
    runtime: Runtime
    device: _native.Device | None
    variables: GroupVariables
    #: For pd-compile, whatever the signature.
    flags: list[str] = field(default_factory=list)
    #: These four are for a mesh.
    layouts: LayoutRules | None = None
    pipeline: PipelineRules | None = None
    chooses_layouts: bool = False
    allows_dynamic: bool = False
    #: Whether sizes that have varied become dynamic without a signature.
    generalizes: bool = True
    is_for_keras: bool = False
    timeout: float | None = None

    def __post_init__(self) -> None:
        if self.timeout is not None and not 0 < self.timeout <= 1e9:
            raise ValueError(f"timeout needs seconds above 0 and up to 1e9, but got {self.timeout}")

    @cached_property
    def spans_tasks(self) -> bool:
        jobs = tuple(f"/{task.split('/')[1]}/" for task in self.runtime.context.task_names)
        pending = [self.device] if self.device else []
        while pending and not pending[-1].name.startswith(jobs):
            pending += pending.pop().components
        return bool(pending)
