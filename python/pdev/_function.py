# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Functions that are traced, compiled and cached for each signature."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import MethodType
from typing import Any, Literal, Union, get_args

from pdev import _native, _nest
from pdev._dispatch import Dispatcher, clock
from pdev._plan import Plan
from pdev._program import Arguments, Fixed, FrontEnd, OutdatedError, Program
from pdev._progress import showing_progress
from pdev._report import Report
from pdev._request import Request
from pdev._runtime import DeviceLike, get_runtime
from pdev._specialization import Specialization
from pdev._tensor import Tensor, detach, to_handle
from pdev._variables import GroupVariables

Source = Union[Callable[..., Any], str, bytes, os.PathLike[str], "Function"]  # noqa: UP007
Phase = Literal["import", "partition", "distribute", "outline", "bufferize", "lower"]


def _is_text(source: str) -> bool:
    return "{" in source and not os.path.exists(source) or "\n" in source


def _is_compiled(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x89PDX"


def _is_tensorflow_recording() -> bool:
    """Whether it traces a function, or has a tape open."""
    if "pdev._eager" not in sys.modules:
        if "tensorflow" not in sys.modules:
            return False
        from pdev import _eager  # noqa: F401
    return bool(sys.modules["pdev._eager"].is_recording())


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
        self._dispatcher = Dispatcher(self._front_end, plan, self._loaded)
        self._last: Specialization | None = None

    def _open(self, source: Source, name: str | None) -> FrontEnd:
        if (jax := sys.modules.get("jax")) and isinstance(source, jax.stages.Wrapped):
            from pdev._jax import Lowerer

            return Lowerer(source)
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

    def _take_in(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        leaves, structure = self._front_end.flatten(args, kwargs)
        handles = {
            position: to_handle(leaf, self._plan.runtime, self._get_element_type(position))
            for position, leaf in enumerate(leaves)
            if self._front_end.is_input(leaf)
        }
        return Arguments(structure, leaves, handles, self._front_end.parameters)

    def _specialize(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Specialization, Arguments]:
        arguments = self._take_in(args, kwargs)
        self._last = specialization = self._dispatcher.get(arguments)
        return specialization, arguments

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _is_tensorflow_recording():
            return self._call_recorded(args, kwargs)
        types, specialization, shortcuts = None, None, self._dispatcher.shortcuts
        if not kwargs:
            types = tuple([x._type or x._get_type() if type(x) is Tensor else "" for x in args])
            specialization = shortcuts.get(types)
        try:
            if specialization:
                self._last, specialization.last_use = specialization, next(clock)
                return specialization.call([x._handle for x in args])
            specialization, arguments = self._specialize(args, kwargs)
            result = specialization.call_with_leaves(arguments)
        except OutdatedError:
            if specialization:
                self._dispatcher.unload(specialization)
        else:
            if types is not None and all(types) and len(shortcuts) < 4096:
                shortcuts[types] = specialization
            return result
        return self(*args, **kwargs)

    def _call_recorded(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        from pdev import _tape

        title = self._front_end.title
        with _tape.pause(title):
            result = self(*args, **kwargs)
            specialization, arguments = self._specialize(args, kwargs)
        return _tape.record(title, [*arguments.leaves, *specialization.captured], result)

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
        if _is_tensorflow_recording():
            from pdev import _tape

            _tape.refuse_watched(leaves)
        for index, (position, handle) in enumerate(arguments.handles.items()):
            if not executable.get_argument(index).is_variable:
                own = detach(handle, leaves[position], copy)
                leaves[position] = Tensor(executable.place_argument(index, own))
        placed: tuple[Any, ...] = _nest.unflatten(arguments.structure, leaves)[0]
        return placed

    def report(self, *args: Any, **kwargs: Any) -> Report:
        """What the compiler does for these arguments, or without any for the last call's."""
        if self._last is None and not args and not kwargs and self._plan.is_for_keras:
            raise ValueError("this step has not run yet; give the report a batch")
        if self._last is None or args or kwargs:
            return self._specialize(args, kwargs)[0].report()
        return self._last.report()

    def verify(self, *args: Any, **kwargs: Any) -> None:
        """Runs on one device too, and raises at the first op whose results differ.

        Variables stay as they are. A replicated function has no such comparison.
        """
        specialization, arguments = self._specialize(args, kwargs)
        specialization.verify(list(arguments.handles.values()))

    def _get_named_program(self, arguments: Arguments) -> Program:
        return self._front_end.get_program(arguments, has_aliases=False)

    def ir(self, phase: Phase, /, *args: Any, **kwargs: Any) -> str:
        """The MLIR that a phase of the compiler leaves for these arguments, with its locations.

        It runs no later phase, so it also serves for a function that fails in one.
        """
        if self._loaded:
            raise ValueError("this needs source, and the function is already compiled")
        if phase not in get_args(Phase):
            raise ValueError(f"the phase {phase!r} is none of {', '.join(get_args(Phase))}")
        arguments = self._dispatcher.generalize(self._take_in(args, kwargs))
        program = self._get_named_program(arguments)
        return Request(self._plan, program, arguments).get_ir(phase)

    def trace(self, path: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> Any:
        """Calls the function, and writes what each device did, even if the call fails."""
        specialization, arguments = self._specialize(args, kwargs)
        trace = _native.Trace()
        with open(path, "w", encoding="utf-8") as file:
            try:
                return specialization.call_with_leaves(arguments, trace)
            except OutdatedError:
                self._dispatcher.unload(specialization)
            finally:
                file.write(specialization.request.restore(trace.text))
        return self.trace(path, *args, **kwargs)

    def export(self, path: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> list[str]:
        """Writes a `.pdx` file for such arguments, with the present values of all that it captures.

        Returns the names of the file's inputs, in their order.
        """
        specialization, arguments = self._specialize(args, kwargs)
        specialization.require_source()
        # What the file takes must not depend on earlier calls.
        if self._front_end.find_dynamic(arguments) is not None:
            arguments = replace(arguments, dynamic=specialization.dynamic)
        with showing_progress(self._front_end.title):
            program = self._get_named_program(arguments)
            if program.calls_back:
                raise ValueError(
                    f"{self._front_end.title} calls back into Python, so no file can hold it"
                )
            Request(self._plan, program, arguments).export(path)
        return [arguments.get_names()[position] for position in arguments.handles]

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
