# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What the compiler can tell about a jitted function and its arguments."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from pdev import _nest, _pjrt
from pdev._function import Function
from pdev._jax import get_named_sharding, is_array
from pdev._mesh import Mesh
from pdev._plan import Plan
from pdev._report import Report
from pdev._runtime import get_runtime
from pdev._variables import GroupVariables

__all__ = ["cancel", "choose_shardings", "export", "report", "verify"]


def _get_names(devices: Sequence[Any]) -> list[str]:
    """Those of another platform stand for CPUs."""
    return [str(x) if x.platform == "pdev" else f"CPU:{x.id}" for x in devices]


def _jit(function: Callable[..., Any]) -> Any:
    return function if isinstance(function, jax.stages.Wrapped) else jax.jit(function)


def _open(function: Callable[..., Any], arguments: Any) -> Function:
    """On the devices of the arguments' mesh."""
    meshes = [x.mesh for x in map(get_named_sharding, jax.tree.leaves(arguments)) if x]
    devices = max((list(mesh.devices.flat) for mesh in meshes), key=len, default=jax.devices())
    runtime, flags = get_runtime(), ["--devices=" + ",".join(_get_names(devices))]
    return Function(_jit(function), Plan(runtime, None, GroupVariables(runtime), flags))


def report(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Each collective with its bytes, line and cause, and each device's work and memory."""
    return _open(function, (args, kwargs)).report(*args, **kwargs)


def verify(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
    """Runs on one device too, and raises at the first op whose results differ.

    No argument is donated.
    """
    _open(function, (args, kwargs)).verify(*args, **kwargs)


def export(
    path: str | os.PathLike[str], function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> list[str]:
    """Writes a `.pdx` file for such arguments. Returns the names of its inputs, in their order."""
    return _open(function, (args, kwargs)).export(path, *args, **kwargs)


def choose_shardings(
    function: Callable[..., Any],
    mesh: jax.sharding.Mesh,
    /,
    *args: Any,
    memory_limit: int | str | None = None,
) -> Any:
    """A `NamedSharding` for each array among `args`, chosen by cost, for `jax.device_put`.

    An array that has one on this mesh keeps it. `memory_limit` is in bytes for each device.
    """
    own = Mesh(devices=_get_names(list(mesh.devices.flat)), **mesh.shape)
    chosen = own.shard(_jit(function), "auto", memory_limit=memory_limit).report(*args)

    def get_sharding(leaf: Any, layout: str) -> NamedSharding:
        dims: list[tuple[str, ...] | None] = []
        for size, text in zip(leaf.shape, layout.strip("[]").split(", "), strict=False):
            axes = tuple(axis for axis in text.split("+") if axis in mesh.shape)
            # JAX has only pieces of one size.
            fits = axes and size % math.prod(mesh.shape[axis] for axis in axes) == 0
            dims.append(axes if fits else None)
        return NamedSharding(mesh, PartitionSpec(*dims))

    layouts = iter(chosen.data["arguments"])
    leaves, structure = _nest.flatten(args)
    shardings = [get_sharding(x, next(layouts)["layout"]) if is_array(x) else None for x in leaves]
    return _nest.unflatten(structure, shardings)


def cancel() -> None:
    """Ends the calls on the `pdev` platform that have not finished. Their results are errors."""
    _pjrt.load().pdev_pjrt_cancel()
