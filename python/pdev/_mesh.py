# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""One function, split over several devices."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Literal

from pdev import _nest
from pdev._function import Function, Source
from pdev._group import DeviceGroup
from pdev._program import Arguments, Program
from pdev._runtime import DeviceLike

#: For each dimension: the axis that splits it, several, or None for whole.
Layout = Sequence[str | Sequence[str] | None]
#: By position, keyword or variable. Pairs serve for a `tf.Variable`, which is no key.
Layouts = Mapping[Any, Layout] | Sequence[tuple[Any, Layout]]


def _find_inputs(key: int | str, arguments: Arguments) -> Iterator[tuple[int, int]]:
    """The index in the program and the rank of each tensor of an argument."""
    args, kwargs = _nest.unflatten(arguments.structure, range(len(arguments.leaves)))
    named = {**dict(enumerate(args)), **kwargs}
    positions = _nest.flatten(named[key])[0] if key in named else []
    if not any(position in arguments.handles for position in positions):
        raise ValueError(f"layouts names {key!r}, and the call passes no such tensor that way")
    for index, (position, handle) in enumerate(arguments.handles.items()):
        if position in positions:
            yield index, len(handle.shape or ())


def _find_variable(key: Any, arguments: Arguments, program: Program) -> Iterator[tuple[int, int]]:
    from pdev._tensorflow import use_variable

    variable = use_variable(key)
    # A signature need not use every variable.
    for index, captured in enumerate(program.captured, len(arguments.handles)):
        if captured is variable:
            yield index, len(variable.shape)


def _get_layout_flags(
    layouts: Sequence[tuple[Any, list[str]]], arguments: Arguments, program: Program
) -> list[str]:
    flags = []
    for key, dims in layouts:
        is_input = isinstance(key, int | str)
        found = (
            _find_inputs(key, arguments) if is_input else _find_variable(key, arguments, program)
        )
        for index, rank in found:
            if padded := dims + ["_"] * (rank - len(dims)):
                flags.append(f"--shard={index}={','.join(padded)}")
    return flags


class Mesh(DeviceGroup):
    """Devices along named axes, as in `Mesh(data=2, model=2)`. By default they are CPUs."""

    def __init__(self, *, devices: Sequence[DeviceLike] | None = None, **axes: int) -> None:
        if not axes or not all(isinstance(size, Integral) and size > 0 for size in axes.values()):
            raise ValueError(f"a mesh needs axes of positive sizes, such as data=2, but got {axes}")
        count = math.prod(axes.values())
        if count > 4096:
            raise ValueError(f"the mesh has {count} devices, and the limit is 4096")
        super().__init__([f"CPU:{i}" for i in range(count)] if devices is None else devices, None)
        if len(self.devices) != count or any(d.components for d in self._device.components):
            raise ValueError(f"the mesh needs {count} devices, of which none is parallel")
        self._axes = axes

    @property
    def axes(self) -> dict[str, int]:
        return dict(self._axes)

    @property
    def devices(self) -> tuple[str, ...]:
        return tuple(device.name for device in self._device.components)

    def _spell(self, layout: Layout) -> list[str]:
        if isinstance(layout, str):
            raise TypeError(f"a layout has an entry for each dimension, as in ({layout!r}, None)")
        dims = [[entry] if isinstance(entry, str) else entry or [] for entry in layout]
        for axis in (axis for axes in dims for axis in axes):
            if axis not in self._axes:
                raise ValueError(f"the mesh has no axis {axis!r}; it has {', '.join(self._axes)}")
        return ["+".join(axes) or "_" for axes in dims]

    def shard(
        self,
        source: Source,
        layouts: Layouts | Literal["auto"] | None = None,
        *,
        function: str | None = None,
        memory_limit: int | str | None = None,
        strict: bool = False,
        timeout: float | None = None,
    ) -> Function:
        """Gives the results of one device, with the work split over the mesh.

        A layout applies to every tensor of its argument, and dimensions that it leaves out are
        whole. The compiler derives the other layouts; with none, or with "auto", it chooses them
        by cost, within `memory_limit` bytes on each device. The rest is as for
        `ParallelDevice.replicate`.
        """
        mode = "--mesh=" + ",".join(f"{name}={size}" for name, size in self._axes.items())
        plan = self._get_plan(mode, strict, timeout)
        if memory_limit is not None:
            plan.flags.append(f"--memory-limit={memory_limit}")
        if isinstance(layouts, str):
            if layouts != "auto":
                raise ValueError(f"layouts is a dictionary or 'auto', but got {layouts!r}")
            plan.flags.append("--shard=auto")
        elif layouts:
            pairs = layouts.items() if isinstance(layouts, Mapping) else layouts
            spelled = [(key, self._spell(layout)) for key, layout in pairs]
            plan.get_layout_flags = partial(_get_layout_flags, spelled)
        return Function(source, plan, function)

    def __repr__(self) -> str:
        axes = ", ".join(f"{name}={size}" for name, size in self._axes.items())
        return f"pdev.Mesh({axes}, devices={list(self.devices)!r})"
