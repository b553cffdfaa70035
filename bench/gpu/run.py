#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Checks the bundle's programs on a GPU, and times its workloads beside JAX.

It needs Python 3.10 and NumPy. On SIMGPU it checks the small workloads, and times nothing.
"""

import argparse
import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import reference
from check import LOW_PRECISION_TOLERANCE, TOLERANCE, result_error
from gpu_workloads import F32_PRODUCTS, MEMORY_BOUND, SIZES, has_products
from system import Failure
from workloads import Array, Workload, make_inputs

HERE = Path(__file__).resolve().parent
CALLS = 50
WANTED_BANDWIDTH = 0.8
#: In seconds: after the first two, no workload and no test starts. At the last, all ends.
LAST_WORKLOAD, LAST_TEST, END = 330, 450, 470
START = time.monotonic()


def get_elapsed() -> float:
    return time.monotonic() - START


def execute(
    folder: Path, devices: list[str], flags: list[str], disabled: str = ""
) -> tuple[str, str]:
    """Gives the output and the warnings. With too few devices, some are used twice."""
    count = int((folder / "devices").read_text())
    names = ",".join(devices[i % len(devices)] for i in range(count))
    try:
        done = subprocess.run(
            [HERE / "pd-run", "program.pdx", "--devices", names, "--timeout", "60", *flags],
            cwd=folder,
            env=os.environ | ({"PDEV_GPU_DISABLE": disabled} if disabled else {}),
            capture_output=True,
            text=True,
            timeout=None if names.startswith("SIM") else END - get_elapsed(),
        )
    except subprocess.TimeoutExpired:
        raise Failure("the bundle's time is up") from None
    if done.returncode:
        raise Failure(done.stderr.strip())
    return done.stdout, done.stderr


def check_test(folder: Path, devices: list[str]) -> None:
    with tempfile.TemporaryDirectory() as out:
        execute(folder, devices, [*(folder / "inputs").read_text().split(), "--output-dir", out])
        for path in (folder / "out").iterdir():
            want, got = np.load(path), np.load(Path(out, path.name))
            if (got.dtype, got.shape) != (want.dtype, want.shape):
                raise Failure(f"{path.name} is {got.dtype}{got.shape}")
            is_float = want.dtype.kind == "f"
            if not (
                np.allclose(got, want, TOLERANCE, TOLERANCE, equal_nan=True)
                if is_float
                else np.array_equal(got, want)
            ):
                raise Failure(f"{path.name} differs")


def check_tf32(want: list[Array], got: list[Array]) -> None:
    """By norms, since rounding may send an element down a ReLU's other branch."""
    for k, (expected, actual) in enumerate(zip(want, got, strict=True)):
        error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        if not error <= LOW_PRECISION_TOLERANCE:
            raise Failure(f"with TF32, result {k} is wrong: relative error {error:.1e}")


def check_workload(
    folder: Path, workload: Workload, inputs: list[Array], device: str
) -> list[float]:
    """Also without cuBLAS. Gives the microseconds of a call, and then of one with TF32."""
    want, times = reference.evaluate(workload, inputs), []
    runs = [(folder, ""), *[(folder, "cublas")] * has_products(workload)]
    runs += [(folder.with_name(f"{folder.name}-tf32"), "")] * (workload.model in F32_PRODUCTS)
    with tempfile.TemporaryDirectory() as out:
        flags = ["--output-dir", out]
        for k, value in enumerate(inputs):
            np.save(f"{out}/{k}.npy", value)
            flags += ["--input", f"{out}/{k}.npy"]
        for program, disabled in runs:
            timing = ["--benchmark", "2" if device.startswith("SIM") else str(CALLS)]
            text, warnings = execute(program, [device], flags + timing * (not disabled), disabled)
            # They say when a time is not cuBLAS's.
            print(warnings, end="")
            got = [np.load(f"{out}/result_{k}.npy") for k in range(len(want))]
            if program == folder:
                result_error(workload, inputs, want, got)
            else:
                check_tf32(want, got)
            if not disabled:
                times.append(float(json.loads(text.splitlines()[-1])["median_us"]))
    return times


def time_calls(call: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        call()
        return (time.perf_counter() - start) * 1e6

    return statistics.median([once() for _ in range(CALLS + 3)][3:])


def time_jax(workload: Workload, inputs: list[Array], precision: str) -> float | None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        import jax
        import jax_models

        args = jax.device_put(inputs, jax.devices("gpu")[0])
    except (ImportError, RuntimeError):
        return None
    jax.config.update("jax_default_matmul_precision", precision)
    step = jax.jit(getattr(jax_models, workload.model))
    try:
        return time_calls(lambda: jax.block_until_ready(step(*args)))
    except RuntimeError as error:
        print(f"JAX fails on {workload.name}: {error}")
        return None


def call_driver(name: str, *arguments: object) -> None:
    if status := getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments):
        raise Failure(f"CUDA error {status} in {name}")


def count_gpus() -> int:
    count = ctypes.c_int()
    call_driver("cuInit", 0)
    call_driver("cuDeviceGetCount", ctypes.byref(count))
    return count.value


def measure_bandwidth() -> float:
    """The bytes that the driver's copy on the first GPU reads and writes in a microsecond."""
    size, context = ctypes.c_size_t(256 << 20), ctypes.c_void_p()
    ends = [ctypes.c_void_p(), ctypes.c_void_p()]
    call_driver("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call_driver("cuCtxSetCurrent", context)
    for end in ends:
        call_driver("cuMemAlloc_v2", ctypes.byref(end), size)
    driver = ctypes.CDLL("libcuda.so.1")

    def copy() -> None:
        if driver.cuMemcpyDtoD_v2(*ends, size) or driver.cuCtxSynchronize():
            raise Failure("the driver's copy failed")

    return 2 * size.value / time_calls(copy)


def describe(workload: Workload, ours: float, theirs: float | None, bandwidth: float) -> str:
    text = f"{ours:9.1f} us"
    if theirs:
        text += f", JAX / ours {theirs / ours:.2f}" + (" (missed)" if theirs < ours else "")
    if workload.model in MEMORY_BOUND:
        share = workload.min_bytes / ours / bandwidth
        text += f", {share:.0%} of a copy" + (" (missed)" if share < WANTED_BANDWIDTH else "")
    return text


def run_workload(workload: Workload, device: str, bandwidth: float | None) -> bool:
    """Only a real GPU has a `bandwidth`, and is timed."""
    if bandwidth and get_elapsed() > LAST_WORKLOAD:
        print(f"{workload.name:26}there was no time for it")
        return True
    inputs, text = make_inputs(workload), "right"
    folder = HERE / ("large" if bandwidth else "small") / workload.name
    try:
        times = check_workload(folder, workload, inputs, device)
    except Failure as error:
        print(f"{workload.name:26}FAILED: {error}", flush=True)
        return False
    # JAX's default is TF32.
    for ours, precision in zip(times, ["highest", "default"], strict=False):
        if bandwidth:
            text += "," if precision == "highest" else "; with TF32,"
            text += describe(workload, ours, time_jax(workload, inputs, precision), bandwidth)
    print(f"{workload.name:26}{text}", flush=True)
    return True


def give_up() -> None:
    print("the time is up", flush=True)
    os._exit(1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["GPU", "SIMGPU"], default="GPU")
    kind = parser.parse_args().device
    is_real = kind == "GPU"
    try:
        devices = [f"{kind}:{i}" for i in range(count_gpus() if is_real else 3)]
    except (OSError, Failure) as error:
        sys.exit(f"error: there is no GPU to use ({error}); try --device SIMGPU")

    if is_real:
        watchdog = threading.Timer(END + 5, give_up)
        watchdog.daemon = True
        watchdog.start()

    # So that pd-run finds the wheels of this Python.
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
    subprocess.run([HERE / "pd-run", "--list-devices"], check=True)

    def passes(folder: Path) -> bool | None:
        if is_real and get_elapsed() > LAST_TEST:
            return None
        try:
            check_test(folder, devices)
        except Failure as error:
            print(f"FAILED {folder.name}: {error}", flush=True)
            return False
        return True

    def check_tests(folders: list[Path]) -> bool:
        with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
            own = list(pool.map(passes, folders))
        print(f"{own.count(True)} of {len(own)} test programs pass on {', '.join(devices)}", end="")
        print(f"; there was no time for {own.count(None)}" if None in own else "", flush=True)
        return False not in own

    tests = sorted((HERE / "tests").iterdir())
    sample = tests[::20]
    verdicts = [check_tests(sample)]
    bandwidth = measure_bandwidth() if is_real else None
    if bandwidth:
        print(f"a copy moves {bandwidth / 1e3:.0f} GB/s")
    verdicts += [
        run_workload(x, devices[0], bandwidth) for x in SIZES["large" if is_real else "small"]
    ]
    verdicts.append(check_tests([folder for folder in tests if folder not in sample]))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
