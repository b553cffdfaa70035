# RUN: %pytest %s
"""pd-compile's flags for compiler engineers, and what it gives the runtime."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROGRAM = """!t = tensor<4x8xf32>
func.func @main(%x: !t) -> !t {
  %y = "tf.Tanh"(%x) : (!t) -> !t
  %axis = arith.constant dense<0> : tensor<i32>
  %z = "tf.Cumsum"(%y, %axis) : (!t, tensor<i32>) -> !t
  return %z : !t
}"""
PLAN = ["--mesh=d=2", "--shard=0=d,_"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PDEV_CACHE_DIR", str(tmp_path / "cache"))
    Path("p.mlir").write_text(PROGRAM)


def call(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def watch(*flags):
    return call("pd-compile", "p.mlir", *PLAN, "-o", "p.pdx", *flags).stderr


@pytest.mark.parametrize(
    "phase, present, absent",
    [
        ("import", "math.tanh", "pdev.replicate"),
        ("partition", "pdev.replicate", "pdev.executable"),
        ("distribute", "pdev.replicate", "pdev.executable"),
        ("outline", "pdev.executable", "memref"),
        ("bufferize", "pdev_exec.argument", "llvm.func"),
        ("lower", "llvm.func", "linalg"),
    ],
)
def test_it_stops_after_a_phase_with_ir_that_pd_opt_reads(phase, present, absent):
    text = call("pd-compile", "p.mlir", *PLAN, "--stop-after", phase, "-o", "-").stdout
    assert present in text and absent not in text
    call("pd-opt", input=text)


def test_timing_covers_every_phase():
    report = watch("--mlir-timing")
    for name in "Parse", "Import", "Partition", "FusePass", "Lower", "Generate native code":
        assert re.search(rf"%\) +{name}$", report, re.M), report


def test_statistics_count_ops():
    rows = re.findall(r"^  (\S+) +(\d+) +(\d+)$", watch("--mlir-pass-statistics"), re.M)
    counts = {name: (int(before), int(after)) for name, before, after in rows}
    assert counts["pdev-select-entry"] == (6, 6)
    assert counts["pdev-cpu-emit-kernels"][0] < counts["pdev-cpu-emit-kernels"][1]


@pytest.mark.parametrize("devices", ["CPU:0,CPU:1", "SIMGPU:0,SIMGPU:1"])
def test_every_pass_can_be_named_for_printing(devices):
    if "GPU" in devices:
        Path("p.mlir").write_text(PROGRAM.replace("Tanh", "Neg"))
    flags = [f"--devices={devices}", "--stop-after=lower"]
    everything = watch(*flags, "--mlir-print-ir-after-all")
    names = set(re.findall(r"IR Dump After \w+:? \(?([\w-]+)", everything))
    assert {"cse", "pdev-fuse"} <= names
    printed = watch(*flags, "--mlir-print-ir-before=" + ",".join(names))
    assert printed.count("IR Dump Before") == everything.count("IR Dump After")


def test_pd_opt_runs_a_reproducer():
    Path("p.mlir").write_text("""func.func @main() {
      %false = arith.constant false
      pdev.check %false, "never true"
      return
    }""")
    flag = "--mlir-pass-pipeline-crash-reproducer"
    call("pd-compile", "p.mlir", "-o", "p.pdx", flag, "again.mlir", status=1)
    assert "never true" in call("pd-opt", "again.mlir", "--run-reproducer", status=1).stderr


@pytest.mark.parametrize("flag", ["--mlir-nonsense", "--stop-after=lunch"])
def test_bad_usage(flag):
    call("pd-compile", "p.mlir", "-o", "p.pdx", flag, status=2)


def test_warnings_and_the_report_come_from_the_cache():
    Path("p.mlir").write_text("""!t = tensor<4096xf32>
    func.func @main(%x: !t) -> !t {
      %k = arith.constant dense<4096> : tensor<i32>
      %y:2 = "tf.TopKV2"(%x, %k) : (!t, tensor<i32>) -> (!t, tensor<4096xi32>)
      return %y#0 : !t
    }""")
    np.save("x.npy", np.arange(4096, dtype=np.float32))
    command = ["pd-run", "p.mlir", "--mesh=d=2", "--shard=0=d", "--input=x.npy"]
    first = call(*command)
    assert "warning" in first.stderr
    (entry,) = Path("cache").glob("*.reply")
    stored = entry.stat().st_ino
    second = call(*command, "--report=r.json")
    assert (second.stdout, second.stderr) == (first.stdout, first.stderr)
    assert json.loads(Path("r.json").read_text())["collectives"]
    assert [path.stat().st_ino for path in Path("cache").glob("*.reply")] == [stored]


def test_a_program_in_parts_is_right_and_the_same_on_any_number_of_cores():
    """Each layer has a kernel of its own, but for the last three, which share one."""
    widths = [*range(17, 137, 10), 40, 40, 40, 40]
    types = [f"tensor<7x{width}xf32>" for width in widths]
    weights = [f"tensor<{a}x{b}xf32>" for a, b in zip(widths, widths[1:], strict=False)]
    arguments = "".join(f", %w{i}: {type_}" for i, type_ in enumerate(weights))
    lines = [f"func.func @main(%x0: {types[0]}{arguments}) -> {types[-1]} {{"]
    for i, (x, w, y) in enumerate(zip(types, weights, types[1:], strict=False)):
        lines.append(f'%y{i} = "tf.MatMul"(%x{i}, %w{i}) : ({x}, {w}) -> {y}')
        lines.append(f"%x{i + 1} = math.tanh %y{i} : {y}")
    Path("p.mlir").write_text("\n".join([*lines, f"return %x{len(weights)} : {types[-1]} }}"]))
    call("pd-compile", "p.mlir", "-o", "all.pdx")
    core = {min(os.sched_getaffinity(0))}
    call("pd-compile", "p.mlir", "-o", "one.pdx", preexec_fn=lambda: os.sched_setaffinity(0, core))
    assert Path("all.pdx").read_bytes() == Path("one.pdx").read_bytes()

    random = np.random.default_rng(0)
    shapes = zip([7, *widths], widths, strict=False)
    arrays = [random.normal(size=shape).astype("f") / shape[0] ** 0.5 for shape in shapes]
    np.savez("in.npz", *arrays)
    call("pd-run", "all.pdx", "--input=in.npz", "--output-dir=out")
    expected = arrays[0].astype("d")
    for weight in arrays[1:]:
        expected = np.tanh(expected @ weight)
    np.testing.assert_allclose(np.load("out/result_0.npy"), expected, rtol=1e-4, atol=1e-5)
