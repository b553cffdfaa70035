# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The time below which this machine cannot be expected to run a workload."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from workloads import Workload


@dataclass(frozen=True)
class Limits:
    flops_per_s: float
    round_trip_s: float
    bytes_per_s: dict[str, float]  # By workload, each measured at its own working set.

    def floor_us(self, workload: Workload) -> float:
        """Arithmetic or memory traffic, whichever is slower, plus one hand-over and back."""
        arithmetic = workload.flops / self.flops_per_s
        traffic = workload.min_bytes / self.bytes_per_s[workload.name]
        return (max(arithmetic, traffic) + self.round_trip_s) * 1e6


def measure_limits(workloads: list[Workload], binary: Path) -> Limits:
    found = json.loads(subprocess.check_output([binary, *(str(w.min_bytes) for w in workloads)]))
    bandwidths = {w.name: rate for w, rate in zip(workloads, found["bytes_per_s"], strict=False)}
    return Limits(found["flops_per_s"], found["round_trip_s"], bandwidths)
