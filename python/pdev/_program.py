# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What a front end makes of a function, for one signature."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pdev import _native
from pdev._nest import Structure


class OutdatedError(Exception):
    """A captured variable has another shape than the program was compiled for."""


@dataclass
class Arguments:
    """The `(args, kwargs)` of a call, flattened."""

    structure: Structure
    leaves: list[Any]
    #: By the position of each leaf that is an argument of the program.
    handles: dict[int, _native.Tensor]


@dataclass
class Program:
    path: str = ""
    text: bytes = b""
    #: Arguments that follow those of the call: TensorFlow's tensors and variables.
    captured: list[Any] = field(default_factory=list)
    #: Gives the function's result from the program's. By default a tensor, a tuple, or None.
    build_result: Callable[[Sequence[Any]], Any] | None = None

    def get_size(self) -> int:
        """In bytes. Weights that are part of the source make up most of a large one."""
        return os.path.getsize(self.path) if self.path else len(self.text)


class FrontEnd(Protocol):
    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], Structure]:
        """The leaves of `(args, kwargs)`."""

    def is_input(self, leaf: Any) -> bool:
        """Otherwise its value is part of the program."""

    def get_program(self, arguments: Arguments) -> Program: ...


@dataclass
class Fixed:
    """MLIR, or a compiled file. Each argument is one tensor."""

    program: Program

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], Structure]:
        if kwargs:
            raise TypeError("an MLIR program takes its arguments by position")
        return list(args), (tuple, None, ((tuple, None, (None,) * len(args)), (dict, (), ())))

    def is_input(self, leaf: Any) -> bool:
        return True

    def get_program(self, arguments: Arguments) -> Program:
        return self.program
