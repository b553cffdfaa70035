# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What a front end makes of a function, for one signature."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pdev import _native, _nest
from pdev._names import Names
from pdev._nest import Structure

#: A dimension of an argument: the position of its leaf, and the axis.
Dimension = tuple[int, int]


class OutdatedError(Exception):
    """A captured variable has another shape than the program was compiled for."""


class NeedsSizesError(BaseException):
    """The function would compute something else without a size that was left dynamic.

    If the user's code could catch it, a `tf.function` would keep the wrong trace.
    """


@dataclass
class Arguments:
    """The `(args, kwargs)` of a call, flattened."""

    structure: Structure
    leaves: list[Any]
    #: By the position of each leaf that is an argument of the program.
    handles: dict[int, _native.Tensor]
    #: The names of the function's positional parameters, as far as they are known.
    parameters: Sequence[str] = ()
    #: What the program takes in any size, in groups of equal size.
    dynamic: Sequence[Sequence[Dimension]] = ()

    def get_names(self) -> list[str]:
        """For each leaf, as in `batch['mask']`."""
        args, kwargs = _nest.unflatten(self.structure, range(len(self.leaves)))
        names = [*self.parameters, *(f"args[{i}]" for i in range(len(self.parameters), len(args)))]
        named = [*zip(names, args, strict=False), *kwargs.items()]
        return [name + path for name, value in named for path in _nest.get_paths(value)]

    def get_shape(self, position: int) -> list[int | None] | None:
        """As the program has it."""
        shape = self.handles[position].shape
        dynamic = {axis for group in self.dynamic for leaf, axis in group if leaf == position}
        return None if shape is None else [None if i in dynamic else x for i, x in enumerate(shape)]

    def get_type(self, position: int) -> str:
        own = self.handles[position].type
        if not self.dynamic:
            return own
        sizes = ["?" if size is None else str(size) for size in self.get_shape(position) or ()]
        return "x".join([*sizes, own.split("x")[-1]])


@dataclass
class Program:
    path: str = ""
    text: bytes = b""
    #: Arguments that follow those of the call: TensorFlow's tensors and variables.
    captured: list[Any] = field(default_factory=list)
    #: Gives the function's result from the program's. By default a tensor, a tuple, or None.
    build_result: Callable[[Sequence[Any]], Any] | None = None
    #: Of all arguments, if the function was traced.
    argument_names: Sequence[str] = ()
    names: Names = field(default_factory=Names)
    #: Whether it has a JAX callback.
    calls_back: bool = False

    def get_size(self) -> int:
        """In bytes. Weights that are part of the source make up most of a large one."""
        return os.path.getsize(self.path) if self.path else len(self.text)


def get_parameters(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]


class FrontEnd(Protocol):
    title: str
    parameters: Sequence[str]

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], Structure]:
        """The leaves of `(args, kwargs)`."""

    def is_input(self, leaf: Any) -> bool:
        """Otherwise its value is part of the program."""

    def find_dynamic(self, arguments: Arguments) -> set[Dimension] | None:
        """What the function is declared to take in any size. None if it declares no shapes."""

    def get_program(self, arguments: Arguments, has_aliases: bool = True) -> Program: ...


@dataclass
class Fixed:
    """MLIR, or a compiled file. Each argument is one tensor."""

    program: Program
    title: str = "the program"
    parameters: Sequence[str] = ()

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], Structure]:
        if kwargs:
            raise TypeError("an MLIR program takes its arguments by position")
        return list(args), (tuple, None, ((tuple, None, (None,) * len(args)), (dict, (), ())))

    def is_input(self, leaf: Any) -> bool:
        return True

    def find_dynamic(self, arguments: Arguments) -> set[Dimension] | None:
        return set()

    def get_program(self, arguments: Arguments, has_aliases: bool = True) -> Program:
        return self.program
