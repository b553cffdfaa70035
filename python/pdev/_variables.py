# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The `tf.Variable`s that the functions of one parallel device or mesh write."""

import warnings
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pdev import _native
from pdev._runtime import Runtime

if TYPE_CHECKING:
    from pdev._captured import Captured


class GroupVariables:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        #: With the layout in which they are written.
        self.written: weakref.WeakKeyDictionary[Captured, str] = weakref.WeakKeyDictionary()
        #: So that the signatures of one SavedModel share its variables.
        self.saved_models: dict[tuple[Path, int], Any] = {}

    def write_back(self, component: int | None) -> None:
        differing = []
        with Runtime.variable_lock:
            written = [(x, layout) for x, layout in self.written.items() if x.written]
            for captured, _ in written:
                captured.refresh()
            _native.write_back([captured for captured, _ in written])
            for captured, layout in written:
                has_replicas = captured.written == layout and captured.get_replicas()
                if has_replicas and captured.show(component, self._runtime):
                    differing.append(captured.name)
        if differing:
            warnings.warn(
                f"the devices disagree on {', '.join(differing)}, and the first one's values "
                "were written; choose one with write_back(component=...)",
                stacklevel=3,
            )

    def reload(self, variables: Sequence[Any]) -> None:
        """With none, it is for all."""
        with Runtime.variable_lock:
            for captured in list(self.written):
                if not variables or any(x.handle is captured.resource() for x in variables):
                    captured.adopt_choice()
