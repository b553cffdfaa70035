# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The time below which this machine cannot be expected to run a workload."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from models import Model
from workloads import Workload

#: The CPU flags that multiply this many pairs in the time of one f32 multiply-add.
_FASTER = {"bfloat16": ({"avx512_bf16"}, 2), "int8": ({"avx512_vnni", "avx_vnni"}, 4)}
#: Beyond any cache.
_LARGEST_WORKING_SET = 1 << 30


def _get_speedup(workload: Workload | Model) -> int:
    flags, factor = _FASTER.get(getattr(workload, "precision", ""), (set(), 1))
    return factor if flags & set(Path("/proc/cpuinfo").read_text().split()) else 1


@dataclass(frozen=True)
class Limits:
    flops_per_s: float
    round_trip_s: float
    bytes_per_s: dict[str, float]  # By workload, each measured at its own working set.

    def floor_us(self, workload: Workload | Model) -> float:
        """Arithmetic or memory traffic, whichever is slower, plus one hand-over and back."""
        arithmetic = workload.flops / self.flops_per_s / _get_speedup(workload)
        traffic = workload.min_bytes / self.bytes_per_s[workload.name]
        return (max(arithmetic, traffic) + self.round_trip_s) * 1e6


def measure_limits(workloads: list[Workload | Model], binary: Path) -> Limits:
    sizes = (str(min(w.min_bytes, _LARGEST_WORKING_SET)) for w in workloads)
    found = json.loads(subprocess.check_output([binary, *sizes]))
    bandwidths = {w.name: rate for w, rate in zip(workloads, found["bytes_per_s"], strict=False)}
    return Limits(found["flops_per_s"], found["round_trip_s"], bandwidths)
