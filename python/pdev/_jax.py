# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Lowers a jitted JAX function to StableHLO."""

import inspect
from collections.abc import Sequence
from typing import Any

import jax

from pdev import _dtypes, _nest
from pdev._program import Arguments, Dimension, Program, get_parameters


class Lowerer:
    """Arrays are inputs, and each other value gets a program of its own."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self.title: str = getattr(function, "__name__", "the function")
        self.parameters: Sequence[str] = get_parameters(inspect.unwrap(function))

    def flatten(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], _nest.Structure]:
        return _nest.flatten((args, kwargs))

    def is_input(self, leaf: Any) -> bool:
        return hasattr(leaf, "__array__") and not isinstance(leaf, type)

    def find_dynamic(self, arguments: Arguments) -> set[Dimension] | None:
        return set()

    def get_program(self, arguments: Arguments, has_aliases: bool = True) -> Program:
        def call(*inputs: Any) -> Any:
            arrays = dict(zip(arguments.handles, inputs, strict=True))
            leaves = [arrays.get(position, leaf) for position, leaf in enumerate(arguments.leaves)]
            args, kwargs = _nest.unflatten(arguments.structure, leaves)
            return self._function(*args, **kwargs)

        names = [arguments.get_names()[position] for position in arguments.handles]
        specs = [
            jax.ShapeDtypeStruct(x.shape, _dtypes.to_numpy(x.element_type))
            for x in arguments.handles.values()
        ]
        for name, spec in zip(names, specs, strict=True):
            if jax.dtypes.canonicalize_dtype(spec.dtype) != spec.dtype:
                raise TypeError(f"{name} holds {spec.dtype}; convert it, or set jax_enable_x64")
        call.__name__ = self.title
        lowered = jax.jit(call, keep_unused=True).lower(*specs)
        text = lowered.as_text(debug_info=True).encode()
        return Program("", text, [], lowered.out_tree.unflatten, names)
