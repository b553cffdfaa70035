# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""One function, split over several devices."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

from pdev._function import Function, Source
from pdev._group import DeviceGroup
from pdev._layouts import LayoutRules, Layouts, get_pairs
from pdev._plan import Plan
from pdev._runtime import DeviceLike

if TYPE_CHECKING:
    from pdev._keras import Steps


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

    def _get_mesh_plan(
        self,
        layouts: Layouts | Literal["auto"] | None,
        memory_limit: int | str | None,
        strict: bool,
        timeout: float | None,
        needs_matches: bool = True,
    ) -> Plan:
        mode = "--mesh=" + ",".join(f"{name}={size}" for name, size in self._axes.items())
        plan = self._get_plan(mode, strict, timeout)
        if memory_limit is not None:
            plan.flags.append(f"--memory-limit={memory_limit}")
        if isinstance(layouts, str):
            if layouts != "auto":
                raise ValueError(f"layouts is a dictionary or 'auto', but got {layouts!r}")
            plan.flags.append("--shard=auto")
            layouts = None
        plan.layouts = LayoutRules(layouts or {}, self._axes, needs_matches)
        plan.chooses_layouts = not layouts and len(self.devices) > 1
        # The limit does not count memory whose size is dynamic.
        plan.allows_dynamic = memory_limit is None
        return plan

    def shard(
        self,
        source: Source,
        layouts: Layouts | Literal["auto"] | None = None,
        *,
        function: str | None = None,
        generalize: bool = True,
        memory_limit: int | str | None = None,
        strict: bool = False,
        timeout: float | None = None,
    ) -> Function:
        """Gives the results of one device, with the work split over the mesh.

        A layout applies to every tensor of its argument, and dimensions that it leaves out are
        whole. The compiler derives the other layouts; with none, or with "auto", it chooses them
        by cost, within `memory_limit` bytes on each device. Without `generalize`, a size that
        keeps changing does not become dynamic. The rest is as for `ParallelDevice.replicate`.
        """
        plan = self._get_mesh_plan(layouts, memory_limit, strict, timeout)
        plan.generalizes = generalize
        return Function(source, plan, function)

    def distribute(
        self,
        model: Any,
        layouts: Layouts | Literal["auto"] | None = None,
        *,
        memory_limit: int | str | None = None,
        strict: bool = False,
        timeout: float | None = None,
    ) -> "Steps":
        """Makes a Keras model's `fit`, `evaluate` and `predict` run on this mesh.

        The options are as for `shard`. Argument 0 is the batch, which is split over the first
        axis unless `layouts` says otherwise.
        """
        from pdev._keras import distribute

        if not isinstance(layouts, str):
            # Keras calls the batch `data`.
            pairs = get_pairs(layouts or {})
            layouts = [(0 if isinstance(k, str) and k == "data" else k, x) for k, x in pairs]
            if not any(isinstance(key, int) for key, _ in layouts):
                layouts = [(0, [next(iter(self._axes))]), *layouts]
        # Each step has other variables, so the patterns are checked against the model's.
        plan = self._get_mesh_plan(layouts, memory_limit, strict, timeout, needs_matches=False)
        plan.is_for_keras = True
        return distribute(model, plan)

    def __repr__(self) -> str:
        axes = ", ".join(f"{name}={size}" for name, size in self._axes.items())
        return f"pdev.Mesh({axes}, devices={list(self.devices)!r})"
