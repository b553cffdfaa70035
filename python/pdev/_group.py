# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What a parallel device and a mesh have in common."""

from collections.abc import Sequence
from typing import Any

from pdev._captured import CapturedVariables
from pdev._plan import Plan
from pdev._runtime import DeviceLike, get_runtime


class DeviceGroup:
    def __init__(self, devices: Sequence[DeviceLike], name: str | None) -> None:
        if isinstance(devices, str):
            raise TypeError(f"expected a list of devices, but got the string {devices!r}")
        self._runtime = get_runtime()
        components = [self._runtime.find(device) for device in devices]
        self._device = self._runtime.context.add_parallel_device(name or "", components)
        self._variables = CapturedVariables(self._runtime)

    def _get_plan(self, mode: str, strict: bool, timeout: float | None) -> Plan:
        flags = [mode, "--strict"] if strict else [mode]
        return Plan(self._runtime, self._device, self._variables, flags, timeout=timeout)

    @property
    def name(self) -> str:
        return self._device.name

    def write_back(self, component: int | None = None) -> None:
        """Assigns each captured `tf.Variable` its value on the devices, if they changed it.

        Replicas may differ. `component` chooses one; by default it is the first, with a warning
        if they do.
        """
        self._variables.write_back(component)

    def reload(self, *variables: Any) -> None:
        """Makes the next call read these `tf.Variable`s again, or without any, all of them."""
        if variables:
            from pdev._tensorflow import use_variable

            variables = tuple(map(use_variable, variables))
        self._variables.forget(variables)
