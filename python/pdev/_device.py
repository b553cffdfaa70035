# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""A function on each of several devices, as on TensorFlow's ParallelDevice."""

from collections.abc import Sequence
from typing import Any, NoReturn

from pdev import _nest, _ops
from pdev._function import Function, Source
from pdev._group import DeviceGroup
from pdev._runtime import DeviceLike
from pdev._tensor import Tensor, take_in


class ParallelDevice(DeviceGroup):
    """Each component has its own values. Components may repeat, and may be parallel themselves."""

    def __init__(self, components: Sequence[DeviceLike], name: str | None = None) -> None:
        super().__init__(components, name)

    @property
    def components(self) -> tuple[str, ...]:
        return tuple(component.name for component in self._device.components)

    @property
    def device_ids(self) -> Tensor:
        """On each component, its position."""
        return Tensor(self._device.get_ids())

    def pack(self, tensors: Sequence[Any], *, copy: bool | None = None) -> Any:
        """Takes a value for each component, or the same nest of values for each.

        Arrays are copied, and `copy` is as for `pdev.tensor`.
        """
        values, count = list(tensors), len(self._device.components)
        if len(values) != count:
            raise ValueError(
                f"expected a value for each of {count} components, but got {len(values)}"
            )
        _, structure = _nest.flatten(values[0])
        rows = []
        for index, value in enumerate(values):
            leaves = _nest.flatten_like(structure, value)
            if leaves is None:
                raise ValueError(f"the values for components 0 and {index} are nested differently")
            rows.append(leaves)

        def pack_leaves(*leaves: Any) -> Tensor | None:
            if all(leaf is None for leaf in leaves):
                return None
            return Tensor(self._device.pack([take_in(x, self._runtime, copy) for x in leaves]))

        return _nest.unflatten(structure, list(map(pack_leaves, *rows)))

    def unpack(self, parallel_tensor: Any) -> list[Any]:
        """The reverse of `pack`. What is not parallel yet goes to every component."""
        leaves, structure = _nest.flatten(self.broadcast(parallel_tensor))
        count = len(self._device.components)
        columns = [[None] * count if leaf is None else leaf.components for leaf in leaves]
        return [
            _nest.unflatten(structure, [column[index] for column in columns])
            for index in range(count)
        ]

    def broadcast(self, value: Any) -> Any:
        """Gives every component the same value, or nest of values."""
        leaves, structure = _nest.flatten(value)
        moved = [
            None
            if leaf is None
            else Tensor(take_in(leaf, self._runtime, None).broadcast(self._device))
            for leaf in leaves
        ]
        return _nest.unflatten(structure, moved)

    def replicate(
        self,
        source: Source,
        *,
        function: str | None = None,
        strict: bool = False,
        timeout: float | None = None,
    ) -> Function:
        """Runs `source` once on each component. It also serves as a decorator.

        `source` is a function on TensorFlow's tensors, a Keras model, MLIR, or what `load` takes
        or gives. An argument that is not parallel goes to every component. `function` names a
        symbol or a signature, `strict` makes warnings errors, and `timeout` is for each call.
        """
        return Function(source, self._get_plan("--replicate", strict, timeout), function)

    def op(self, name: str, /, *inputs: Any, **attributes: Any) -> Any:
        """`pdev.op` on each component."""
        return _ops.execute(self._runtime, self._device, name, inputs, attributes)

    def __enter__(self) -> NoReturn:
        raise TypeError(
            "TensorFlow's eager ops cannot be redirected here; put them in a function, and call "
            "device.replicate(function)"
        )

    def __exit__(self, *details: object) -> None:
        """Python looks for this before it calls `__enter__`."""

    def __repr__(self) -> str:
        return f"pdev.ParallelDevice({list(self.components)!r}, name={self.name!r})"
