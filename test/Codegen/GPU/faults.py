# RUN: %pytest %s
"""What goes wrong on real machines, and how NVIDIA's files are found."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gputest import measure
from pdtest import check, error, random, run, tool
from shardtest import plan, trace

TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
X, W, BIAS = random(10, 8), random(8, 7), random(7)
TWO = [*plan("x=2", "x,_"), "--devices=SIMGPU:0,SIMGPU:1"]


def layer(tf, x, w, bias):
    return tf.Relu(tf.BiasAdd(tf.MatMul(x, w), bias))


def summed(tf, *inputs):
    return tf.Sum(tf.Softmax(layer(tf, *inputs)), 0)


@pytest.mark.parametrize(
    ("faults", "kernels", "warning"),
    [
        ("", 0, None),
        ("cublas-start", 0, "a newer simulated cuBLAS does not start"),
        ("no-cublas", 1, "cuBLAS is not found"),
        ("gemm", 1, "does not support a matmul"),
        ("epilogue", 1, None),
        ("relu-nan", 1, None),
    ],
)
def test_a_layer_takes_the_next_choice(faults, kernels, warning, monkeypatch):
    monkeypatch.setenv("PDEV_SIMGPU_FAULTS", faults)
    x = X.copy()
    x[2, 3] = np.nan
    work = measure(trace(layer, x, W, BIAS), x, W, BIAS, flags=TWO, calls=4)
    check([work.result], [np.maximum(x @ W + BIAS, 0)])
    assert work.kernels == 2 * kernels
    assert [warning in line for line in work.warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("faults", "warnings"),
    [("nccl-start", ["NCCL error 2"]), ("nccl-start,no-peers", ["NCCL", "no peer access"])],
)
def test_collectives_take_the_next_choice(faults, warnings, monkeypatch):
    monkeypatch.setenv("PDEV_SIMGPU_FAULTS", faults)
    source = trace(summed, X, W, BIAS)
    work = measure(source, X, W, BIAS, flags=TWO, calls=4)
    check([work.result], list(run(source, X, W, BIAS)))
    assert all(text in line for text, line in zip(warnings, work.warnings, strict=True))


def test_a_deadline_ends_a_start_of_nccl_that_hangs(monkeypatch):
    monkeypatch.setenv("PDEV_SIMGPU_FAULTS", "nccl-hang")
    assert "deadline" in error(trace(summed, X, W, BIAS), X, W, BIAS, flags=[*TWO, "--timeout=1"])


def test_a_failed_check_does_not_reach_a_peer_as_another_fault():
    def program(tf, at, x):
        return tf.CheckNumerics(tf.Sum(tf.GatherV2(x, at, 0), 0), message="sum")

    at, flags = np.int32([0, 1, 2, 77]), [*plan("x=2", "x"), "--devices=SIMGPU:0,SIMGPU:1"]
    assert "77" in error(trace(program, at, X), at, X, flags=flags)


@pytest.mark.parametrize(("faults", "graphs"), [("", 1), ("capture", 0)])
def test_a_spoiled_capture_is_launched_directly(faults, graphs, monkeypatch):
    monkeypatch.setenv("PDEV_SIMGPU_FAULTS", faults)
    source = trace(summed, X, W, BIAS)
    work = measure(source, X, W, BIAS, calls=50)
    check([work.result], list(run(source, X, W, BIAS)))
    assert work.graphs == graphs and work.kernels > 1 and not work.warnings


@pytest.mark.parametrize(
    ("faults", "cause"),
    [("allocation", "illegal memory access"), ("context", "busy"), ("cudnn", "no fault 'cudnn'")],
)
def test_a_fault_is_not_called_a_lack_of_memory(faults, cause, monkeypatch):
    monkeypatch.setenv("PDEV_SIMGPU_FAULTS", faults)
    message = error(trace(layer, X, W, BIAS), X, W, BIAS, flags=TWO)
    assert cause in message and "out of memory" not in message


def list_devices():
    return dict(line.split(": ", 1) for line in tool("pd-run", "--list-devices").splitlines())


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """The folder `nvidia` of the only Python in reach. No toolkit is."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").touch()
    monkeypatch.setenv("PATH", f"{Path(shutil.which('pd-run')).parent}:{tmp_path}/bin")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "absent"))
    return tmp_path / "lib/python3.13/site-packages/nvidia"


def test_the_list_says_what_is_missing(wheels):
    found = list_devices()
    assert found["devices"].startswith("CPU:0") and {"driver", "cuBLAS", "NCCL"} <= set(found)
    assert found["libdevice"].startswith("none; ") and "extra 'cuda'" in found["libdevice"]


@pytest.mark.skipif(not (TOOLKIT / "nvvm").exists(), reason="needs libdevice")
def test_libdevice_is_found_in_a_wheel(wheels, tmp_path):
    (wheels / "cu13").mkdir(parents=True)
    (wheels / "cu13/nvvm").symlink_to(TOOLKIT / "nvvm")
    assert list_devices()["libdevice"].startswith(str(wheels))
    (tmp_path / "exp.mlir").write_text(trace(lambda tf, x: tf.Exp(x), X))
    assert "ex2" in tool(
        "pd-compile", tmp_path / "exp.mlir", "--devices=GPU:0", "--emit=ptx", "-o", "-"
    )


def test_listing_opens_no_context(tmp_path, monkeypatch):
    header = Path(__file__).parents[3] / "lib/Runtime/Devices/GPU/CudaApi.h"
    given = {
        "cuInit": "() { return 0; }",
        "cuDriverGetVersion": "(int *version) { *version = 12040; return 0; }",
        "cuDeviceGetCount": "(int *count) { *count = 2; return 0; }",
        "cuDeviceGet": "(int *device, int ordinal) { *device = ordinal; return 0; }",
        "cuDeviceGetName": "(char *name) { *name = 'X'; return 0; }",
    }
    names = re.findall(r"X\(\w+,[\s\\]+(cu[A-Z]\w+)", header.read_text())
    source = "".join(f"int {x}{given.get(x, '() { __builtin_trap(); }')}" for x in names)
    command = ["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(command, input=source, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    found = list_devices()
    assert found["devices"].endswith("GPU:0 GPU:1")
    assert (found["driver"], found["GPU:1"]) == ("CUDA 12.4", "X")
