# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Saved variables."""

import os
import re
import sys
import zipfile
from collections.abc import Mapping
from typing import Any

from pdev import _native
from pdev._errors import InvalidArgumentError
from pdev._runtime import DeviceLike, Runtime, get_runtime
from pdev._tensor import Tensor, tensor


def _read(value: Any) -> _native.Tensor:
    if "pdev._captured" in sys.modules:
        from pdev._captured import get_all_of
        from pdev._tensorflow import as_variable

        if (variable := as_variable(value)) is not None:
            return get_all_of(variable, get_runtime())
    return tensor(value, copy=False)._handle


def save(path: str | os.PathLike[str], values: Mapping[str, Any]) -> None:
    """Writes variables, tensors, arrays and numbers to one .npz file, or leaves the old one.

    A tensor in pieces is saved whole, and so are replicas that are equal. In a cluster every task
    calls it.
    """
    with Runtime.variable_lock:
        handles = list(map(_read, values.values()))
    _native.save(os.fspath(path), list(values), handles)


def restore(path: str | os.PathLike[str], device: DeviceLike = "CPU:0") -> dict[str, Tensor]:
    """What `save` wrote. Replicas that differed need a parallel `device` with as many."""
    try:
        with zipfile.ZipFile(path) as archive:
            stored = [re.sub(r"(\.d\d+)?\.npy$", "", name) for name in archive.namelist()]
    except zipfile.BadZipFile as error:
        raise InvalidArgumentError(f"'{os.fspath(path)}' is damaged, or no .npz file") from error
    names = [name for name in dict.fromkeys(stored) if name != "pdev_format_version"]
    handles = get_runtime().find(device).restore(os.fspath(path), names)
    return dict(zip(names, map(Tensor, handles), strict=True))
