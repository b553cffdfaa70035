# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Cuts a sharded JAX array into other pieces, on its devices."""

from collections.abc import Sequence
from typing import Any

import jax
from jax import lax

#: The start and the end along each dimension.
Box = tuple[tuple[int, int], ...]


def _get_box(index: Sequence[slice], shape: Sequence[int]) -> Box:
    return tuple(part.indices(size)[:2] for part, size in zip(index, shape, strict=True))


def _join(parts: dict[Box, Any], dim: int = 0) -> Any:
    """The parts form a grid."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    spans = sorted({box[dim] for box in parts})
    rows = [_join({box: x for box, x in parts.items() if box[dim] == s}, dim + 1) for s in spans]
    return lax.concatenate(rows, dim)


def cut_pieces(x: Any, devices: Sequence[Any], indices: Sequence[Sequence[slice]]) -> list[Any]:
    """For each device, the piece at its index."""
    holders: dict[Box, list[Any]] = {}
    for shard in x.addressable_shards:
        holders.setdefault(_get_box(shard.index, x.shape), []).append(shard.data)

    def fetch(device: Any, wanted: Box) -> Any:
        parts = {}
        for held, copies in holders.items():
            common = tuple(
                (max(a, c), min(b, d)) for (a, b), (c, d) in zip(held, wanted, strict=True)
            )
            if all(start < end for start, end in common):
                part = next((own for own in copies if own.device == device), copies[0])
                # JAX slices only what is in a device's default memory.
                part = jax.device_put(part, jax.sharding.SingleDeviceSharding(part.device))
                if common != held:
                    starts, ends = (
                        [span[k] - origin for span, (origin, _) in zip(common, held, strict=True)]
                        for k in (0, 1)
                    )
                    part = lax.slice(part, starts, ends)
                parts[common] = jax.device_put(part, device)
        if not parts:
            return jax.numpy.zeros([end - start for start, end in wanted], x.dtype, device=device)
        return _join(parts)

    # Under a mesh, an op on one device's array is refused.
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())), jax.set_mesh(None):
        return [
            fetch(d, _get_box(index, x.shape)) for d, index in zip(devices, indices, strict=True)
        ]
