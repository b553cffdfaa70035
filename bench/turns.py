# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times rivals in turns, so that a machine's changing speed affects them alike."""

import statistics
import time
from collections.abc import Callable, Sequence

import numpy as np


def get_time(function: Callable[[], object], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - start) / calls


def take_turns(timers: Sequence[Callable[[], float]], rounds: int) -> list[list[float]]:
    """The times of each, by round. The order alternates, so that none always goes first."""
    times: list[list[float]] = [[] for _ in timers]
    for number in range(rounds):
        for index in range(len(timers))[:: -1 if number % 2 else 1]:
            times[index].append(timers[index]())
    return times


def report(name: str, ours: list[float], baseline: list[float], target: float) -> bool:
    ratio = statistics.median(np.divide(ours, baseline))
    own, other = (statistics.median(times) * 1e3 for times in (ours, baseline))
    print(
        f"{name}: {own:.1f} ms against {other:.1f} ms, {ratio:.3f} (target {target:.3g})",
        flush=True,
    )
    return bool(ratio <= target)
