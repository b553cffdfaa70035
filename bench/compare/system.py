# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""What the driver needs from every system under test, and what it records."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from workloads import Array

HERE = Path(__file__).resolve().parent
TIMEOUT_S = 300


class Failure(Exception):
    """A system crashed, hung, computed something else or reported an impossible time."""


@dataclass
class Measurement:
    version: str = ""
    first_call_ms: float = 0.0
    peak_rss_mib: float = 0.0
    cached_start_ms: float = 0.0  # The product's time to find its code in the cache.
    result_error: float | None = None
    rounds_us: list[float] = field(default_factory=list)
    failure: str | None = None

    @property
    def median_us(self) -> float | None:
        return None if self.failure else statistics.median(self.rounds_us)


class System(Protocol):
    name: str
    measurement: Measurement

    def wait_until_ready(self) -> None:
        """Returns once the system has started and is using no CPU."""

    def first_call(self) -> list[Array]:
        """Compiles, runs once and returns the global results."""

    def time_round(self, seconds: float) -> float:
        """Returns the median microseconds per call over about `seconds` of calls."""


def last_line(text: str) -> str:
    lines = text.strip().splitlines()
    return lines[-1].strip()[:300] if lines else ""
