# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The context of the process, and its devices."""

import atexit
import itertools
import os
import sys
import threading
import weakref
from typing import Protocol

from pdev import _native
from pdev._errors import Error
from pdev._tools import find_tool


class Named(Protocol):
    @property
    def name(self) -> str: ...


DeviceLike = str | Named


class Runtime:
    #: A call may give a variable new storage, so calls with variables hold this. It is one for all
    #: contexts, which share TensorFlow's variables.
    variable_lock = threading.RLock()
    _serials = itertools.count()

    def __init__(self, cpu_devices: int = 0, threads: int = 0, gpu_memory_limit: int = 0) -> None:
        compiler = find_tool("pd-compile")
        self.context = _native.Context(cpu_devices, threads, gpu_memory_limit, compiler)
        self.host = self.context.find_device("CPU:0")
        self.serial = next(self._serials)
        _all.add(self)

    def find(self, device: DeviceLike) -> _native.Device:
        name = device if isinstance(device, str) else getattr(device, "name", None)
        if not isinstance(name, str):
            raise TypeError(f"expected a device or its name, but got {device!r}")
        return self.context.find_device(name)


_all: weakref.WeakSet[Runtime] = weakref.WeakSet()
_current: Runtime | None = None
_options: dict[str, int] = {}
_creating = threading.Lock()


def get_runtime() -> Runtime:
    global _current
    with _creating:
        if _current is None:
            _current = Runtime(**_options)
        return _current


def _forget_parent() -> None:
    global _current, _creating
    _current, _creating = None, threading.Lock()
    # The parent's objects must get as far as the runtime, which refuses them.
    Runtime.variable_lock = threading.RLock()


os.register_at_fork(after_in_child=_forget_parent)


@atexit.register
def _leave_clusters() -> None:
    """The other tasks get the exception that ends this one."""
    if error := getattr(sys, "last_value", None):
        reason = f"{type(error).__name__}: {error}".encode(errors="replace").decode()
        for runtime in _all:
            runtime.context.leave_cluster(str(error) if isinstance(error, Error) else reason)


def configure(*, cpu_devices: int = 0, threads: int = 0, gpu_memory_limit: int = 0) -> None:
    """Starts afresh with these options. Earlier objects work on, but not with new ones.

    By default any `CPU:n` exists, the devices of a call divide the cores, and a GPU's memory
    grows on demand.
    """
    global _current, _options
    options = {"cpu_devices": cpu_devices, "threads": threads, "gpu_memory_limit": gpu_memory_limit}
    if min(options.values()) < 0:
        raise ValueError("an option is negative")
    with _creating:
        _current, _options = Runtime(**options), options


def list_devices() -> list[str]:
    """The complete names of the built-in devices, and then of the custom ones."""
    return [device.name for device in get_runtime().context.list_devices()]


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Adds the devices of a shared library. It is native code: trust it as a program."""
    get_runtime().context.load_plugin(os.fspath(path))


def add_logging_device(device: DeviceLike, name: str | None = None) -> str:
    """Adds a device that does what `device` does, and says so on standard error."""
    runtime = get_runtime()
    return runtime.context.add_logging_device(name or "", runtime.find(device)).name
