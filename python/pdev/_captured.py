# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""TensorFlow's variables, while they are on the devices."""

import warnings
from typing import Any

import numpy as np

from pdev import _native
from pdev._runtime import Runtime
from pdev._tensor import Tensor, to_handle


def _get_leaves(handle: _native.Tensor) -> list[_native.Tensor]:
    if handle.is_global or not handle.device.components:
        return [handle]
    return [leaf for part in handle.unpack() for leaf in _get_leaves(part)]


class CapturedVariables:
    """The functions of one parallel device or mesh share these."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._entries: dict[int, tuple[Any, _native.Tensor]] = {}
        #: The program that the variables were last laid out for.
        self.user: object = None

    def place(self, variable: Any, executable: _native.Executable, index: int) -> _native.Tensor:
        """Only the first use reads `variable`. The caller holds the variable lock."""
        entry = self._entries.get(id(variable))
        value = entry[1] if entry else to_handle(variable.numpy(), self._runtime.host)
        placed = executable.place_argument(index, value)
        self._entries[id(variable)] = variable, placed
        return placed

    def peek(self, variable: Any) -> _native.Tensor:
        """The current value, wherever it is."""
        with self._runtime.variable_lock:
            entry = self._entries.get(id(variable))
            return entry[1].read() if entry else to_handle(variable.numpy(), self._runtime.host)

    def write_back(self, component: int | None) -> None:
        with self._runtime.variable_lock:
            values = [(variable, handle.read()) for variable, handle in self._entries.values()]
        differing = []
        for variable, handle in values:
            arrays = [np.asarray(Tensor(leaf)) for leaf in _get_leaves(handle)]
            if component is None and len({array.tobytes() for array in arrays}) > 1:
                differing.append(variable.name)
            variable.assign(arrays[component or 0].copy())
        if differing:
            warnings.warn(
                f"the devices disagree on {', '.join(differing)}, and the first one's values "
                "were written; choose one with write_back(component=...)",
                stacklevel=3,
            )

    def forget(self) -> None:
        with self._runtime.variable_lock:
            self._entries.clear()
            self.user = None
