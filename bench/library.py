#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times a replicated call from Python, and weighs the stripped runtime library."""

import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pdev

CALL_TARGET_US, SIZE_TARGET_MB = 10, 2.5


def time_call() -> float:
    device = pdev.ParallelDevice(["CPU:0", "CPU:1"])
    add = device.replicate(Path(__file__).with_name("calls") / "add.mlir")
    values = np.arange(32, dtype=np.float32).reshape(2, 16)
    x = device.pack(list(values))
    np.testing.assert_array_equal(device.unpack(add(x, x)), 2 * values)
    calls = 2000
    return statistics.median(timeit.repeat(lambda: add(x, x), number=calls, repeat=101)) / calls


def weigh(library: str) -> int:
    with tempfile.NamedTemporaryFile() as stripped:
        subprocess.run(["strip", "-o", stripped.name, library], check=True)
        return Path(stripped.name).stat().st_size


def main() -> int:
    microseconds, megabytes = time_call() * 1e6, weigh(sys.argv[1]) / 1e6
    print(f"replicated call from Python: {microseconds:.1f} us (target {CALL_TARGET_US})")
    print(f"stripped libpdev_runtime: {megabytes:.2f} MB (target {SIZE_TARGET_MB})")
    return int(microseconds >= CALL_TARGET_US or megabytes >= SIZE_TARGET_MB)


if __name__ == "__main__":
    sys.exit(main())
