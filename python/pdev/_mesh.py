# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""One function, split over several devices."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

from pdev._function import Function, Source
from pdev._group import DeviceGroup
from pdev._layouts import LayoutRules, Layouts, get_pairs
from pdev._pipeline import Batch, PipelineRules, Stages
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

    def _add_pipeline(
        self,
        plan: Plan,
        axis: str | None,
        microbatches: int | None,
        batch: Batch | None,
        stages: Stages | None,
    ) -> None:
        if axis is not None and axis not in self._axes:
            raise ValueError(f"the mesh has no axis {axis!r}; it has {', '.join(self._axes)}")
        if stages and axis is None:
            raise ValueError("stages needs the axis of the pipeline, as in pipeline='stage'")
        if microbatches is not None and not (
            isinstance(microbatches, Integral) and 1 <= microbatches <= 4096
        ):
            raise ValueError(f"microbatches is a number from 1 to 4096, but got {microbatches!r}")
        if axis is not None:
            plan.flags.append(f"--pipeline={axis}")
            plan.chooses_layouts &= len(self.devices) > self._axes[axis]
        if microbatches is not None:
            plan.flags.append(f"--microbatches={microbatches}")
        if axis is not None or microbatches is not None:
            plan.allows_dynamic = False
        # A memory limit, which allows nothing dynamic either, may lead to microbatches.
        if not plan.allows_dynamic or batch is not None:
            plan.pipeline = PipelineRules(batch, stages, needs_matches=not plan.is_for_keras)

    def shard(
        self,
        source: Source,
        layouts: Layouts | Literal["auto"] | None = None,
        *,
        function: str | None = None,
        pipeline: str | None = None,
        stages: Stages | None = None,
        microbatches: int | None = None,
        batch: Batch | None = None,
        generalize: bool = True,
        memory_limit: int | str | None = None,
        strict: bool = False,
        timeout: float | None = None,
    ) -> Function:
        """Gives the results of one device, with the work split over the mesh.

        A layout applies to every tensor of its argument, and dimensions that it leaves out are
        whole. The compiler derives the other layouts; with none, or with "auto", it chooses them
        by cost, within `memory_limit` bytes on each device. Without `generalize`, a size that
        keeps changing does not become dynamic.

        `pipeline` is an axis along which the function is divided into consecutive stages, and
        `stages` puts layers or variables on some of them. `microbatches` runs the first dimension
        of the `batch` arguments in that many pieces; the default is the first argument. The rest
        is as for `ParallelDevice.replicate`.
        """
        plan = self._get_mesh_plan(layouts, memory_limit, strict, timeout)
        plan.generalizes = generalize
        self._add_pipeline(plan, pipeline, microbatches, batch, stages)
        return Function(source, plan, function)

    def distribute(
        self,
        model: Any,
        layouts: Layouts | Literal["auto"] | None = None,
        *,
        pipeline: str | None = None,
        stages: Stages | None = None,
        microbatches: int | None = None,
        memory_limit: int | str | None = None,
        strict: bool = False,
        timeout: float | None = None,
    ) -> "Steps":
        """Makes a Keras model's `fit`, `evaluate` and `predict` run on this mesh.

        The options are as for `shard`. Argument 0 is the batch, which is split over the first
        axis that is not the pipeline's, unless `layouts` says otherwise.
        """
        from pdev._keras import distribute

        if not isinstance(layouts, str):
            # Keras calls the batch `data`.
            pairs = get_pairs(layouts or {})
            layouts = [(0 if isinstance(k, str) and k == "data" else k, x) for k, x in pairs]
            if not any(isinstance(key, int) for key, _ in layouts):
                layouts = [(0, [next((x for x in self._axes if x != pipeline), None)]), *layouts]
        # Each step has other variables, so the patterns are checked against the model's.
        plan = self._get_mesh_plan(layouts, memory_limit, strict, timeout, needs_matches=False)
        plan.is_for_keras = True
        self._add_pipeline(plan, pipeline, microbatches, None, stages)
        return distribute(model, plan)

    def __repr__(self) -> str:
        axes = ", ".join(f"{name}={size}" for name, size in self._axes.items())
        return f"pdev.Mesh({axes}, devices={list(self.devices)!r})"
