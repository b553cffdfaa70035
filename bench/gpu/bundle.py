# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Usage: bundle.py BIN_DIR OUT_DIR   Writes the folder that tests and times a GPU.

Its test programs are those of the executed tests, with the results that the CPU gave
and NumPy confirmed. Each is compiled for the simulator and to PTX.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tf_export
from gpu_workloads import F32_PRODUCTS, SIZES

ROOT = Path(__file__).resolve().parents[2]
TESTS = [
    *(f"Codegen/{name}.py" for name in ("convolution", "loops", "programs", "structured")),
    "Codegen/GPU/kernels.py",
    "Codegen/GPU/parallel.py",
    "Transforms/collectives.py",
]
# The results of the last two depend on the device's type and name.
SELECTION = "not x86 and not 512 and not tf32 and not follow_names"
MODULES = ["check", "models", "jax_models", "networks", "reference", "system", "workloads"]
MAX_CASE_BYTES, MAX_BYTES = 1_000_000, 50_000_000
# The other machine's CPU is unknown.
PORTABLE = ["--target-cpu", "x86-64" if platform.machine() == "x86_64" else "generic"]


def count_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def assemble(command: list[str], folder: Path) -> None:
    """Raises unless ptxas takes every kernel without spills."""
    toolkit = os.environ.get("CUDA_HOME", os.environ.get("CUDA_PATH", "/usr/local/cuda"))
    ptx = subprocess.check_output([*command, "--emit", "ptx", "-o", "-"], cwd=folder)
    for architecture in ("sm_80", "sm_90"):
        ptxas = [f"{toolkit}/bin/ptxas", "-arch", architecture, "--warn-on-spills", "-Werror"]
        subprocess.run([*ptxas, "-o", os.devnull, "-"], input=ptx, check=True)


def compile_in(folder: Path, flags: list[str]) -> None:
    """Leaves program.pdx in place of program.mlir, and the number of its devices."""
    command = ["pd-compile", "program.mlir", *flags, *PORTABLE, "--gpu-arch", "sm_80"]
    subprocess.run(
        [*command, "--report", "report.json", "-o", "program.pdx"], cwd=folder, check=True
    )
    assemble(command, folder)
    devices = json.loads((folder / "report.json").read_text())["flops_per_device"]
    (folder / "devices").write_text(str(len(devices)))
    for name in ("program.mlir", "report.json"):
        (folder / name).unlink()


def compile_test(folder: Path) -> None:
    case = json.loads((folder / "case.json").read_text())
    (folder / "case.json").unlink()
    inputs: dict[int, list[str]] = {}
    for path in sorted(
        folder.glob("in*.npy"), key=lambda p: [*map(int, re.findall(r"\d+", p.name))]
    ):
        inputs.setdefault(int(path.name[2:].split(".")[0]), []).append(path.name)
    flags = [f"--input={','.join(names)}" for names in inputs.values()]
    (folder / "inputs").write_text(" ".join(flags))
    compile_in(folder, case["flags"] + ([] if case["dynamic"] else flags))


def record_tests(folder: Path) -> list[Path]:
    folder.mkdir()
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", SELECTION, *TESTS],
        cwd=ROOT / "test",
        env=os.environ | {"PDEV_TEST_RECORD": str(folder), "PYTHONPATH": "."},
        check=True,
    )
    for case in list(folder.iterdir()):
        if count_bytes(case) > MAX_CASE_BYTES:
            shutil.rmtree(case)
    return list(folder.iterdir())


def main(tools: Path, out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    for binary in (tools / "pd-run", tools / "../lib/libpdev_simgpu.so"):
        subprocess.run(["strip", binary, "-o", out / binary.name], check=True)
    for name in MODULES:
        shutil.copy(ROOT / f"bench/compare/{name}.py", out)
    for name in ("gpu_workloads.py", "run.py"):
        shutil.copy(ROOT / "bench/gpu" / name, out)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = []
        for size, workloads in SIZES.items():
            for workload in workloads:
                text = tf_export.to_mlir(workload)
                for suffix in ["", "-tf32"] if workload.model in F32_PRODUCTS else [""]:
                    folder = out / size / f"{workload.name}{suffix}"
                    folder.mkdir(parents=True)
                    (folder / "program.mlir").write_text(text)
                    flags = ["--devices", "SIMGPU:0", *["--allow-tf32"] * bool(suffix)]
                    jobs.append(pool.submit(compile_in, folder, flags))
        jobs += [pool.submit(compile_test, case) for case in record_tests(out / "tests")]
        for job in jobs:
            job.result()
    total = count_bytes(out)
    print(f"{out}: {len(jobs)} programs, none with spills, in {total / 1e6:.1f} MB")
    if total > MAX_BYTES:
        sys.exit(f"error: that is more than {MAX_BYTES // 10**6} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
