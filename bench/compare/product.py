# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The product's side: pd-run's input files, its command line, and running it."""

import json
import math
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from launch import TIMED_OUT
from system import HERE, TIMEOUT_S, Failure, Measurement, last_line
from workloads import AXIS, DEVICES, Array, Workload

FIRST_CALLS = 5
MAX_CALLS = 200_000


SHARDED, AUTO, SINGLE = PRODUCTS = "pd-run", "pd-run-auto", "pd-run-single"


def products_for(workload: Workload) -> list[str]:
    return [SHARDED] if workload.replicated or workload.is_scaled else list(PRODUCTS)


def plan(name: str, workload: Workload) -> list[str]:
    weights = [str(k) for k, arg in enumerate(workload.args) if arg.is_weight]
    argv = ["--weights", ",".join(weights)] if weights and not workload.updated else []
    if name == SINGLE:
        return argv
    argv += ["--devices", ",".join(f"CPU:{i}" for i in range(DEVICES))]
    if workload.replicated:
        return [*argv, "--replicate"]
    argv += ["--mesh", f"{AXIS}={DEVICES}"]
    if name == AUTO:
        return [*argv, "--shard", "auto"]
    for k, arg in enumerate(workload.args):
        if arg.split is not None:
            spec = ",".join(AXIS if d == arg.split else "_" for d in range(len(arg.shape)))
            argv += ["--shard", f"{k}={spec}"]
    return argv


def stage(workload: Workload, inputs: list[Array], folder: Path) -> list[str]:
    """Writes the inputs beside model.mlir; returns their flags, relative to `folder`."""
    argv = []
    for arg, value in zip(workload.args, inputs, strict=True):
        files = {f"{arg.name}.npy": value}
        if workload.replicated:
            files = {f"{arg.name}.d{d}.npy": x for d, x in enumerate(np.split(value, DEVICES))}
        for name, array in files.items():
            np.save(folder / name, array)
        argv += ["--input", ",".join(files)]
    return argv


@dataclass(frozen=True)
class _Run:
    calls: int
    median_us: float
    compile_ms: float
    wall_s: float
    rss_mib: float


class Product:
    """pd-run on one workload: a new process for the first call and for each round."""

    def __init__(
        self,
        name: str,
        path: str,
        flags: list[str],
        inputs: list[str],
        workload: Workload,
        folder: Path,
    ) -> None:
        self.name = name
        self.measurement = Measurement()
        self._path, self._inputs = path, inputs
        self._source = ["model.mlir", *plan(name, workload), *flags]
        (folder / f"{name}.sh").write_text(shlex.join([path, *self._source, *inputs]) + "\n")
        self._workload = workload
        self._folder = folder
        self._runs: list[_Run] = []

    def wait_until_ready(self) -> None:
        pass

    def first_call(self) -> list[Array]:
        out = self._folder / "out"
        shutil.rmtree(out, ignore_errors=True)  # An earlier run's results must not pass.
        shutil.rmtree(self._folder / "cache", ignore_errors=True)
        out.mkdir()
        self.measurement.first_call_ms = self._run(FIRST_CALLS, TIMEOUT_S).compile_ms
        self.measurement.cached_start_ms = self._run(FIRST_CALLS, TIMEOUT_S).compile_ms
        compiler = str(Path(self._path).with_name("pd-compile"))
        subprocess.run(
            [compiler, *self._source, *self._inputs, "-o", "model.pdx"],
            cwd=self._folder,
            check=True,
        )
        self._source = ["model.pdx"]
        self.measurement.peak_rss_mib = self._run(FIRST_CALLS, TIMEOUT_S).rss_mib

        def load(k: int) -> Array:
            if not self._workload.replicated:
                return np.asarray(np.load(out / f"result_{k}.npy"))
            return np.concatenate([np.load(out / f"result_{k}.d{d}.npy") for d in range(DEVICES)])

        try:
            return [load(k) for k in range(len(self._workload.results))]
        except (OSError, ValueError, EOFError) as error:
            raise Failure(f"unreadable result: {error}") from error

    def time_round(self, seconds: float) -> float:
        first = self._runs[2]  # Of the compiled file, as the rounds are.
        calls = min(max(round(seconds * 1e6 / self._runs[-1].median_us), FIRST_CALLS), MAX_CALLS)
        # These calls may add to the first run's wall time what they claim to take, plus noise.
        run = self._run(calls, timeout_s=10 + 5 * (first.wall_s + seconds))
        claimed_s = calls * run.median_us / 1e6
        if run.wall_s > 2 * first.wall_s + 3 * claimed_s + 0.25:
            raise Failure(
                f"{calls} calls claim {claimed_s:.3f} s, but the process took {run.wall_s:.2f} s"
                f" against {first.wall_s:.2f} s for {first.calls} calls"
            )
        return run.median_us

    def _run(self, calls: int, timeout_s: float) -> _Run:
        usage = self._folder / "usage.txt"
        launcher = [sys.executable, "-I", "-S", str(HERE / "launch.py"), usage.name, str(timeout_s)]
        command = [self._path, *self._source, *self._inputs, "--output-dir", "out"]
        done = subprocess.run(
            [*launcher, *command, "--benchmark", str(calls)],
            cwd=self._folder,
            env=os.environ | {"PDEV_CACHE_DIR": "cache"},
            capture_output=True,
            errors="replace",
        )
        (self._folder / f"{self.name}.log").write_text(done.stdout + done.stderr)
        if done.returncode == TIMED_OUT:
            raise Failure(f"{calls} calls did not finish in {timeout_s:.0f} s")
        if done.returncode:
            raise Failure(f"exit status {done.returncode}: {last_line(done.stderr)}")
        wall_s, rss_kib = map(float, usage.read_text().split())

        line = last_line(done.stdout)
        try:
            report = json.loads(line)
            median, least, compile_ms, count = (
                float(report[key]) for key in ("median_us", "min_us", "compile_ms", "calls")
            )
        except (ValueError, KeyError, TypeError) as error:
            raise Failure(f"the last line is not the benchmark's JSON: {line!r}") from error
        if not (count == calls and 0 <= least <= median and 0 < median < math.inf):
            raise Failure(f"inconsistent report for {calls} calls: {line}")
        # Half of the calls took at least the median, and the rest at least the minimum.
        if not 0 <= compile_ms <= wall_s * 1e3 - calls * (median + least) / 2e3:
            raise Failure(f"the process took only {wall_s:.3f} s, but reports {line}")
        self._runs.append(_Run(calls, median, compile_ms, wall_s, rss_kib / 1024))
        return self._runs[-1]
