# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What a parallel device and a mesh have in common."""

from collections.abc import Sequence
from typing import Any

from pdev._plan import Plan
from pdev._runtime import DeviceLike, get_runtime
from pdev._variables import GroupVariables


class DeviceGroup:
    def __init__(self, devices: Sequence[DeviceLike], name: str | None) -> None:
        if isinstance(devices, str):
            raise TypeError(f"expected a list of devices, but got the string {devices!r}")
        self._runtime = get_runtime()
        components = [self._runtime.find(device) for device in devices]
        self._device = self._runtime.context.add_parallel_device(name or "", components)
        self._variables = GroupVariables(self._runtime)

    def _get_plan(self, mode: str, strict: bool, timeout: float | None) -> Plan:
        flags = [mode, "--strict"] if strict else [mode]
        return Plan(self._runtime, self._device, self._variables, flags, timeout=timeout)

    @property
    def name(self) -> str:
        return self._device.name

    def write_back(self, component: int | None = None) -> None:
        """Chooses the replica that each captured `tf.Variable` shows, until a call writes it again.

        Without `component` it is the first, with a warning if they differ. Inside
        `keep_on_devices`, it also brings the variables up to date.
        """
        self._variables.write_back(component)

    def reload(self, *variables: Any) -> None:
        """Gives all replicas of these variables, or of all, the value that `write_back` chose."""
        if variables:
            from pdev._tensorflow import use_variable

            variables = tuple(map(use_variable, variables))
        self._variables.reload(variables)
