# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""TensorFlow's variables, while they are on the devices."""

import hashlib
import warnings
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdev import _native
from pdev._runtime import Runtime
from pdev._tensor import Tensor, to_handle


def _get_leaves(handle: _native.Tensor) -> list[_native.Tensor]:
    if handle.is_global or not handle.device.components:
        return [handle]
    return [leaf for part in handle.unpack() for leaf in _get_leaves(part)]


def _digest(array: NDArray[Any]) -> bytes:
    return hashlib.sha256(array.tobytes()).digest()


def _read(variable: Any) -> NDArray[Any]:
    array = np.asarray(variable.numpy())
    if not variable.shape.is_compatible_with(array.shape) or not variable.is_initialized():
        raise ValueError(
            f"{variable.name} has no value: a variable that starts from an argument needs one "
            "call in TensorFlow first"
        )
    return array


@dataclass
class _Entry:
    variable: weakref.ref[Any]
    handle: _native.Tensor
    #: Of the value that last passed between TensorFlow and the devices.
    digest: bytes


class CapturedVariables:
    """The functions of one parallel device or mesh share these."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._entries: dict[int, _Entry] = {}
        #: Stands for the program that the variables were last laid out for.
        self.user: object = None
        #: So that the signatures of one SavedModel share its variables.
        self.saved_models: dict[tuple[Path, int], Any] = {}

    def place(self, variable: Any, executable: _native.Executable, index: int) -> _native.Tensor:
        """Only the first use reads `variable`. The caller holds the variable lock."""
        key, entries = id(variable), self._entries
        if key not in entries:
            array = _read(variable)
            reference = weakref.ref(variable, lambda _: entries.pop(key, None))
            entries[key] = _Entry(reference, to_handle(array, self._runtime), _digest(array))
        entry = entries[key]
        entry.handle = executable.place_argument(index, entry.handle)
        return entry.handle

    def peek(self, variable: Any) -> _native.Tensor:
        """The current value, wherever it is."""
        with self._runtime.variable_lock:
            entry = self._entries.get(id(variable))
            return entry.handle.read() if entry else to_handle(_read(variable), self._runtime)

    def write_back(self, component: int | None) -> None:
        differing = []
        with self._runtime.variable_lock:
            for entry in list(self._entries.values()):
                leaves = _get_leaves(entry.handle.read())
                arrays = [np.asarray(Tensor(leaf.broadcast(self._runtime.host))) for leaf in leaves]
                if not 0 <= (component or 0) < len(arrays):
                    raise ValueError(f"there is no component {component} among {len(arrays)}")
                digests, variable = list(map(_digest, arrays)), entry.variable()
                if variable is None:
                    continue
                if component is None and len(set(digests)) > 1:
                    differing.append(variable.name)
                # What the devices have not changed may have been assigned in TensorFlow.
                if digests[component or 0] != entry.digest:
                    variable.assign(arrays[component or 0].copy())
                    entry.digest = digests[component or 0]
        if differing:
            warnings.warn(
                f"the devices disagree on {', '.join(differing)}, and the first one's values "
                "were written; choose one with write_back(component=...)",
                stacklevel=3,
            )

    def forget(self, variables: Sequence[Any]) -> None:
        """With none, it forgets all."""
        with self._runtime.variable_lock:
            for key in [id(variable) for variable in variables] or list(self._entries):
                self._entries.pop(key, None)
            self.user = None
