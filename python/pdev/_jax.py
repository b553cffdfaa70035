# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Lowers a jitted JAX function to StableHLO."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax

from pdev import _dtypes, _nest
from pdev._program import Arguments, Dimension, Program, get_parameters


def get_named_sharding(leaf: Any) -> jax.sharding.NamedSharding | None:
    sharding = getattr(leaf, "sharding", None)
    return sharding if isinstance(sharding, jax.sharding.NamedSharding) else None


def is_array(leaf: Any) -> bool:
    return hasattr(leaf, "__array__") and not isinstance(leaf, type)


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


@jax.tree_util.register_dataclass
@dataclass
class _KeyBits:
    """A random key has no bytes that another library could take."""

    bits: Any
    kind: Any = field(metadata={"static": True})


def _open_key(leaf: Any) -> Any:
    return _KeyBits(jax.random.key_data(leaf), jax.random.key_impl(leaf)) if _is_key(leaf) else leaf


def _close_keys(tree: Any) -> Any:
    def close(leaf: Any) -> Any:
        is_open = isinstance(leaf, _KeyBits)
        return (
            jax.random.wrap_key_data(jax.numpy.asarray(leaf.bits), impl=leaf.kind)
            if is_open
            else leaf
        )

    return jax.tree.map(close, tree, is_leaf=lambda x: isinstance(x, _KeyBits))


class Lowerer:
    """Arrays are inputs, and each other value gets a program of its own."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self.title: str = getattr(function, "__name__", "the function")
        self.parameters: Sequence[str] = get_parameters(inspect.unwrap(function))

    def flatten(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], _nest.Structure]:
        leaves, structure = _nest.flatten((args, kwargs))
        if any(sharding.spec.unreduced for sharding in map(get_named_sharding, leaves) if sharding):
            raise TypeError(f"an argument of {self.title} is unreduced; reshard it to its total")
        if any(map(_is_key, leaves)):
            return _nest.flatten(_nest.unflatten(structure, list(map(_open_key, leaves))))
        return leaves, structure

    def is_input(self, leaf: Any) -> bool:
        return is_array(leaf)

    def find_dynamic(self, arguments: Arguments) -> set[Dimension] | None:
        return set()

    def get_program(self, arguments: Arguments, has_aliases: bool = True) -> Program:
        def call(*inputs: Any) -> Any:
            arrays = dict(zip(arguments.handles, inputs, strict=True))
            leaves = [arrays.get(position, leaf) for position, leaf in enumerate(arguments.leaves)]
            args, kwargs = _close_keys(_nest.unflatten(arguments.structure, leaves))
            return jax.tree.map(_open_key, self._function(*args, **kwargs))

        names = [arguments.get_names()[position] for position in arguments.handles]
        specs = [
            jax.ShapeDtypeStruct(
                x.shape,
                _dtypes.to_numpy(x.element_type),
                sharding=get_named_sharding(arguments.leaves[position]),
            )
            for position, x in arguments.handles.items()
        ]
        for name, spec in zip(names, specs, strict=True):
            if jax.dtypes.canonicalize_dtype(spec.dtype) != spec.dtype:
                raise TypeError(f"{name} holds {spec.dtype}; convert it, or set jax_enable_x64")
        call.__name__ = self.title
        lowered = jax.jit(call, keep_unused=True).lower(*specs)
        text = lowered.as_text(debug_info=True).encode()
        return Program(
            "",
            text,
            [],
            lambda x: _close_keys(lowered.out_tree.unflatten(x)),
            names,
            calls_back=b"custom_call @pdev_host_call(" in text,
        )
