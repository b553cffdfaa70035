# RUN: %pytest %s
"""The GPU's runtime, on the simulator."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pdtest import check, error, random, run
from shardtest import plan, trace

ONE = ["--devices", "SIMGPU:0"]


def layer(tf, x, w):
    return tf.Sum(tf.Relu(tf.MatMul(x, w)), 0)


@pytest.mark.parametrize("disabled", ["", "nccl"])
@pytest.mark.parametrize("devices", ["SIMGPU:0,SIMGPU:1", "SIMGPU:0,SIMGPU:0", "CPU:0,SIMGPU:0"])
@pytest.mark.parametrize("layouts", [("x,_", "x,_"), ("_,x", "x,_"), ("x,_", "_,x")])
def test_meshes(devices, layouts, disabled, monkeypatch):
    monkeypatch.setenv("PDEV_GPU_DISABLE", disabled)
    x, w = random(10, 8), random(8, 7)
    flags = [*plan("x=2", *layouts), "--devices", devices]
    check(run(trace(layer, x, w), x, w, flags=flags), [(x @ w).clip(0).sum(0)], 1e-4)


def test_groups_that_share_gpus():
    source = """pdev.mesh @m <x = 2, y = 2> devices ["SIMGPU:0", "SIMGPU:1", "SIMGPU:1", "SIMGPU:0"]
    !p = !pdev.tensor<3xf32, @m, varying [x, y]>
    func.func @main(%x: !p) -> !p {
      %r = pdev.replicate @m(%x) : (!p) -> !p body(%a: tensor<3xf32>) {
        %b = pdev.all_reduce sum %a over [y] : tensor<3xf32>
        %c = pdev.all_reduce sum %b over [x] : tensor<3xf32>
        pdev.yield %c : tensor<3xf32>
      }
      return %r : !p
    }"""
    xs = [random(3, seed=d) for d in range(4)]
    check(run(source, xs, flags=["--benchmark=200", "--timeout=60"]), [[sum(xs)] * 4])


@pytest.mark.parametrize("disabled", ["", "graphs"])
def test_a_loop_that_the_host_drives(disabled, monkeypatch):
    monkeypatch.setenv("PDEV_GPU_DISABLE", disabled)
    t = "tensor<20x20xf64>"
    source = f"""func.func @main(%x: {t}, %limit: f64) -> {t} {{
      %c0 = arith.constant 0 : index
      %r = scf.while (%a = %x) : ({t}) -> {t} {{
        %first = tensor.extract %a[%c0, %c0] : {t}
        %more = arith.cmpf olt, %first, %limit : f64
        scf.condition(%more) %a : {t}
      }} do {{
      ^bb0(%a: {t}):
        %b = linalg.matmul ins(%a, %x : {t}, {t}) outs(%a : {t}) -> {t}
        %c = arith.addf %b, %x : {t}
        scf.yield %c : {t}
      }}
      return %r : {t}
    }}"""
    a = x = abs(random(20, 20, dtype=np.float64)) / 40
    while a[0, 0] < 1000:
        a = a + a @ x + x
    check(run(source, x, np.float64(1000), flags=ONE), [a], 1e-12)


def test_the_memory_limit():
    x = random(1000, 1000)
    source = trace(lambda tf, x: tf.Neg(x), x)
    check(run(source, x, flags=[*ONE, "--gpu-memory-limit=9M"]), [-x], 0)
    message = error(source, x, flags=[*ONE, "--gpu-memory-limit=5M"])
    assert "out of memory: cannot allocate 4000000 bytes of SIMGPU:0" in message


def test_a_check_in_a_kernel_has_its_location_and_values():
    x, at = random(5, 3), np.int32([0, 4, 7])
    source = trace(lambda tf, x, at: tf.GatherV2(x, at, 0), x, at)
    assert error(source, x, at, flags=ONE) == error(source, x, at)


def test_an_unknown_switch(monkeypatch):
    monkeypatch.setenv("PDEV_GPU_DISABLE", "cudnn")
    x = random(3)
    assert "but got 'cudnn'" in error(trace(lambda tf, x: tf.Neg(x), x), x, flags=ONE)


def test_only_a_simulated_gpu_needs_the_module(tmp_path, monkeypatch):
    module = Path(shutil.which("pd-run")).parents[1] / "lib/libpdev_simgpu.so"
    folder = tmp_path / "alone"
    folder.mkdir()
    shutil.copy(shutil.which("pd-run"), folder)
    (folder / "p.mlir").write_text("func.func @main() { return }")

    def run_on(device, status=0):
        command = ["./pd-run", "p.mlir", "--devices", device]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
        assert done.returncode == status, done.stderr
        return done.stderr

    run_on("CPU:0")
    assert "cannot use SIMGPU:0: cannot find libpdev_simgpu.so" in run_on("SIMGPU:0", 1)
    shutil.copy(module, folder)
    run_on("SIMGPU:0")

    monkeypatch.setenv("PDEV_SIMGPU_BACK_END", str(folder / "p.mlir"))
    assert "cannot load the GPU simulator" in run_on("SIMGPU:0", 1)
    (folder / "old.c").write_text("void *pdevGetSimulator(void) { return 0; }")
    subprocess.run(["cc", "-shared", "old.c", "-o", "old.so"], cwd=folder, check=True)
    monkeypatch.setenv("PDEV_SIMGPU_BACK_END", str(folder / "old.so"))
    assert "old.so' is not of release" in run_on("SIMGPU:0", 1)
