# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The inside of a peer's process: answers the driver's requests (see peer.py)."""

import json
import re
import socket
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from workloads import WORKLOADS, Array, Workload, make_inputs

MIN_CALLS = 3
#: A peer may take this long where it emulates bf16. It is then timed by one call.
LONG_CALL_US = 2e6


@dataclass(frozen=True)
class Program:
    call: Callable[[], Any]  # Runs once, and returns only when the results are ready.
    fetch: Callable[[Any], list[Array]]  # The global results of that call.


def median_us(call: Callable[[], Any], seconds: float, least_calls: int = MIN_CALLS) -> float:
    """Times single calls for about `seconds`."""
    samples: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or len(samples) < least_calls:
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e6


def _peak_rss_mib() -> float:
    # Not getrusage, whose figure starts from the parent's.
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def serve(build: Callable[[str, Workload, list[Array]], Program], version: str) -> None:
    """Runs SYSTEM on WORKLOAD, both from the command line."""
    system, workload = sys.argv[1], WORKLOADS[sys.argv[2]]
    serve_program(build(system, workload, make_inputs(workload)), version)


def serve_program(program: Program, version: str) -> None:
    """Standard input is a socket."""
    channel = socket.socket(fileno=0).makefile("rw")

    def reply(**fields: float | str) -> None:
        print(json.dumps(fields), file=channel, flush=True)

    reply(version=version)
    for line in channel:
        request = json.loads(line)
        if "results_to" in request:
            start = time.perf_counter()
            results = program.call()
            elapsed = time.perf_counter() - start
            np.savez(request["results_to"], *program.fetch(results))
            del results
            reply(first_call_ms=elapsed * 1e3)
        else:
            median = median_us(program.call, request["seconds"] / 5, least_calls=1)  # Warm-up.
            if median < LONG_CALL_US:
                median = median_us(program.call, request["seconds"])
            reply(median_us=median, peak_rss_mib=_peak_rss_mib())
