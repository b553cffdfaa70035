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
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import reference
from check import TOLERANCE, result_error
from gpu_workloads import MEMORY_BOUND, SIZES
from system import Failure
from workloads import Array, Workload, make_inputs

HERE = Path(__file__).resolve().parent
CALLS = 50
WANTED_BANDWIDTH = 0.8


def execute(folder: Path, devices: list[str], flags: list[str], disabled: str = "") -> str:
    """A program with more devices than there are uses some twice."""
    count = int((folder / "devices").read_text())
    names = ",".join(devices[i % len(devices)] for i in range(count))
    done = subprocess.run(
        [HERE / "pd-run", "program.pdx", "--devices", names, "--timeout", "120", *flags],
        cwd=folder,
        env=os.environ | ({"PDEV_GPU_DISABLE": disabled} if disabled else {}),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise Failure(done.stderr.strip())
    return done.stdout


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


def check_workload(folder: Path, workload: Workload, inputs: list[Array], device: str) -> float:
    """With cuBLAS and without. Gives the microseconds of a call with it."""
    want = reference.evaluate(workload, inputs)
    with tempfile.TemporaryDirectory() as out:
        flags = ["--output-dir", out]
        for k, value in enumerate(inputs):
            np.save(f"{out}/{k}.npy", value)
            flags += ["--input", f"{out}/{k}.npy"]
        timing = ["--benchmark", "3" if device.startswith("SIM") else str(CALLS)]
        has_products = workload.model not in MEMORY_BOUND
        for disabled in ("cublas", "") if has_products else ("",):
            text = execute(folder, [device], flags + ([] if disabled else timing), disabled)
            got = [np.load(f"{out}/result_{k}.npy") for k in range(len(want))]
            result_error(workload, inputs, want, got)
    return float(json.loads(text.splitlines()[-1])["median_us"])


def time_calls(call: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        call()
        return (time.perf_counter() - start) * 1e6

    return statistics.median([once() for _ in range(CALLS + 3)][3:])


def time_jax(workload: Workload, inputs: list[Array]) -> float | None:
    """In f32, as ours is. JAX's own default is TF32."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        import jax
        import jax_models

        args = jax.device_put(inputs, jax.devices("gpu")[0])
    except (ImportError, RuntimeError):
        return None
    jax.config.update("jax_default_matmul_precision", "highest")
    step = jax.jit(getattr(jax_models, workload.model))
    return time_calls(lambda: jax.block_until_ready(step(*args)))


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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["GPU", "SIMGPU"], default="GPU")
    kind = parser.parse_args().device
    is_real = kind == "GPU"
    try:
        devices = [f"{kind}:{i}" for i in range(count_gpus() if is_real else 3)]
    except (OSError, Failure) as error:
        sys.exit(f"error: there is no GPU to use ({error}); try --device SIMGPU")

    def passes(folder: Path) -> bool:
        try:
            check_test(folder, devices)
        except Failure as error:
            print(f"FAILED {folder.name}: {error}", flush=True)
            return False
        return True

    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        verdicts = list(pool.map(passes, sorted((HERE / "tests").iterdir())))
    print(f"{sum(verdicts)} of {len(verdicts)} test programs pass on {', '.join(devices)}")

    size, bandwidth = ("large", measure_bandwidth()) if is_real else ("small", 0.0)
    if is_real:
        print(f"a copy moves {bandwidth / 1e3:.0f} GB/s")
    for workload in SIZES[size]:
        inputs, text = make_inputs(workload), "right"
        try:
            ours = check_workload(HERE / size / workload.name, workload, inputs, devices[0])
            if is_real:
                text += "," + describe(workload, ours, time_jax(workload, inputs), bandwidth)
        except Failure as error:
            text = f"FAILED: {error}"
            verdicts.append(False)
        print(f"{workload.name:26}{text}", flush=True)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
