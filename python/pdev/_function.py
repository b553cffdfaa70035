# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Functions that are traced, compiled and cached for each signature."""

import inspect
import itertools
import os
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from types import MethodType
from typing import Any, Union

from pdev import _native, _nest
from pdev._plan import Plan
from pdev._program import Arguments, Fixed, FrontEnd, OutdatedError, Program
from pdev._report import Report
from pdev._runtime import DeviceLike, get_runtime
from pdev._specialization import Specialization, State
from pdev._tensor import Tensor, detach, to_handle
from pdev._variables import GroupVariables

Source = Union[Callable[..., Any], str, bytes, os.PathLike[str], "Function"]  # noqa: UP007

#: A function keeps this many programs loaded, and fewer if their sources have more bytes than this.
_MOST_LOADED, _MOST_BYTES = 128, 256 << 20
_clock = itertools.count()


def _is_text(source: str) -> bool:
    return "{" in source and not os.path.exists(source) or "\n" in source


def _is_compiled(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x89PDX"


def _get_static_key(leaf: Any) -> Hashable:
    """1, 1.0 and True are different programs, as are 0.0 and -0.0."""
    if isinstance(leaf, float):
        return float, leaf.hex()
    try:
        hash(leaf)
    except TypeError:
        return id(leaf)
    return id(leaf) if hasattr(leaf, "assign") else (type(leaf), leaf)


class Function:
    """What `ParallelDevice.replicate`, `Mesh.shard` and `load` give. Any thread may call it."""

    def __init__(self, source: Source, plan: Plan, name: str | None = None) -> None:
        """Not for users."""
        self._plan = plan
        self._loaded: _native.Executable | None = None
        if isinstance(source, Function):
            name, source = name or source._name, source._source
        self._source: Source = source
        self._name: str | None = name
        self._front_end: FrontEnd = self._open(source, name)
        # With the leaves whose identities are in the key, which must stay alive.
        self._specializations: dict[Hashable, tuple[Specialization, list[Any]]] = {}
        # For calls with nothing but tensors, by their types.
        self._shortcuts: dict[tuple[str, ...], Specialization] = {}
        self._last: Specialization | None = None
        # As in TensorFlow, each trace has its own. All signatures of MLIR share one.
        self._states: dict[Hashable, State] = {}

    def _open(self, source: Source, name: str | None) -> FrontEnd:
        if callable(source):
            from pdev._tensorflow import Tracer

            return Tracer(source)
        if isinstance(source, os.PathLike) or isinstance(source, str) and not _is_text(source):
            path = Path(source).absolute()
            if path.is_dir():
                from pdev._tensorflow import Tracer, load_saved_model

                return Tracer(load_saved_model(path, name, self._plan.variables.saved_models))
            if path.suffix in (".keras", ".h5", ".pb"):
                raise ValueError(f"'{path}' is no program; pass a loaded model, or a SavedModel")
            program = Program(path=str(path))
            if _is_compiled(path):
                context = self._plan.runtime.context
                self._loaded = _native.Executable.load(context, program.path, self._plan.device)
        elif isinstance(source, str | bytes):
            program = Program(text=source.encode() if isinstance(source, str) else source)
        else:
            raise TypeError(f"expected a function, a model, MLIR or a path, but got {source!r}")
        self._plan.flags += [f"--function={name}"] if name else []
        return Fixed(program)

    def _get_element_type(self, position: int) -> int | None:
        if self._loaded is None or position >= self._loaded.argument_count:
            return None
        return self._loaded.get_argument(position).element_type

    def _specialize(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Specialization, Arguments]:
        leaves, structure = self._front_end.flatten(args, kwargs)
        handles = {
            position: to_handle(leaf, self._plan.runtime, self._get_element_type(position))
            for position, leaf in enumerate(leaves)
            if self._front_end.is_input(leaf)
        }
        arguments = Arguments(structure, leaves, handles)
        parts = [
            handles[position].type if position in handles else _get_static_key(leaf)
            for position, leaf in enumerate(leaves)
        ]
        # A compiled file checks its own arguments.
        key = None if self._loaded else (structure, *parts)
        entry = self._specializations.get(key)
        if entry is None:
            static = [leaf for position, leaf in enumerate(leaves) if position not in handles]
            new = self._compile(key, arguments)
            entry = self._specializations.setdefault(key, (new, static))
        self._last = specialization = entry[0]
        specialization.last_use = next(_clock)
        return specialization, arguments

    def _compile(self, key: Hashable, arguments: Arguments) -> Specialization:
        program = self._front_end.get_program(arguments)
        owner = None if isinstance(self._front_end, Fixed) else key
        state = self._states.setdefault(owner, State())
        new = Specialization(self._plan, program, arguments, state, self._loaded)
        if not state.values and owner is not None:
            self._states.pop(owner, None)

        loaded = sorted(
            (entry[0] for entry in list(self._specializations.values())), key=lambda x: x.last_use
        )
        size = new.size + sum(x.size for x in loaded)
        # Two always stay, as for full batches and a last short one.
        while len(loaded) >= _MOST_LOADED or (len(loaded) > 1 and size > _MOST_BYTES):
            size -= loaded[0].size
            self._unload(loaded.pop(0))
        return new

    def _unload(self, specialization: Specialization) -> None:
        self._specializations = {
            key: x for key, x in list(self._specializations.items()) if x[0] is not specialization
        }
        self._shortcuts = {
            key: x for key, x in list(self._shortcuts.items()) if x is not specialization
        }

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        types, specialization = None, None
        if not kwargs:
            types = tuple([x._type or x._get_type() if type(x) is Tensor else "" for x in args])
            specialization = self._shortcuts.get(types)
        try:
            if specialization:
                self._last, specialization.last_use = specialization, next(_clock)
                return specialization.call([x._handle for x in args])
            specialization, arguments = self._specialize(args, kwargs)
            result = specialization.call_with_leaves(arguments)
        except OutdatedError:
            if specialization:
                self._unload(specialization)
        else:
            if types is not None and all(types) and len(self._shortcuts) < 4096:
                self._shortcuts[types] = specialization
            return result
        return self(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> "Function":
        """As a decorator in a class, it gives each instance a function of its own."""
        if instance is None or not inspect.isfunction(self._source):
            return self
        key = f"_pdev_method_{id(self)}"
        if key not in vars(instance):
            vars(instance)[key] = Function(MethodType(self._source, instance), self._plan)
        method: Function = vars(instance)[key]
        return method

    def place(self, *args: Any, copy: bool | None = None) -> tuple[Any, ...]:
        """Lays the arguments out as a call would, so that calls with them move nothing.

        Arrays are copied, and `copy` is as for `pdev.tensor`.
        """
        specialization, arguments = self._specialize(args, {})
        executable, leaves = specialization.executable, arguments.leaves
        for index, (position, handle) in enumerate(arguments.handles.items()):
            if not executable.get_argument(index).is_variable:
                own = detach(handle, leaves[position], copy)
                leaves[position] = Tensor(executable.place_argument(index, own))
        placed: tuple[Any, ...] = _nest.unflatten(arguments.structure, leaves)[0]
        return placed

    def report(self, *args: Any, **kwargs: Any) -> Report:
        """What the compiler does for these arguments, or without any for the last call's."""
        if self._last is None or args or kwargs:
            return self._specialize(args, kwargs)[0].report()
        return self._last.report()

    def verify(self, *args: Any, **kwargs: Any) -> None:
        """Runs on one device too, and raises at the first op whose results differ.

        Variables stay as they are. A replicated function has no such comparison.
        """
        specialization, arguments = self._specialize(args, kwargs)
        specialization.verify(list(arguments.handles.values()))

    def write_back(self, component: int | None = None) -> None:
        """As `write_back` of the function's parallel device or mesh."""
        self._plan.variables.write_back(component)


def load(
    path: str | os.PathLike[str],
    *,
    function: str | None = None,
    devices: Sequence[DeviceLike] | None = None,
    timeout: float | None = None,
) -> Function:
    """Opens a `.pdx` file, a SavedModel's folder, or a file of MLIR.

    `devices` replace those of a `.pdx` file by position. The others run where they place their
    ops, and can go to `ParallelDevice.replicate` or `Mesh.shard`. `function` names a signature or
    a symbol.
    """
    runtime = get_runtime()
    device = None
    if devices is not None:
        names = [devices] if isinstance(devices, str) else devices
        device = runtime.context.add_parallel_device("", [runtime.find(name) for name in names])
    plan = Plan(runtime, device, GroupVariables(runtime), timeout=timeout)
    return Function(Path(path), plan, function)
