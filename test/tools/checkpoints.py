# RUN: %pytest %s
"""--steps and --checkpoint, in one process."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from clustertest import wait_for
from pdtest import check, error, launch, run, tool

V = "!pdev.variable<tensor<4xi32>>"
ADD = f"""func.func @main(%x: tensor<4xi32>, %v: {V}) -> tensor<4xi32> {{
  %old = pdev.read_variable %v : {V}
  %new = arith.addi %old, %x : tensor<4xi32>
  pdev.assign_variable %v, %new : {V}
  return %old : tensor<4xi32>
}}"""
X, ZEROS = np.int32([1, 2, 3, 4]), np.zeros(4, np.int32)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "saved.npz"


def test_steps_resume_on_another_mesh(file):
    check(run(ADD, X, ZEROS, flags=["--steps=3", "--checkpoint", file]), [2 * X])
    saved = {name: value.tolist() for name, value in np.load(file).items()}
    # Later releases must compute this fingerprint too, or they would refuse the file.
    assert len(saved.pop("pdev_inputs")) == 32
    assert bytes(saved.pop("pdev_program")) == b"c712ff2e7cfc32a415f97b7bf39596b1 main"
    assert saved == {
        "pdev_format_version": 1,
        "step": 3,
        "arg_1": [3, 6, 9, 12],
        "result_0": [2, 4, 6, 8],
    }
    flags = ["--steps=5", "--checkpoint", file, "--mesh=x=3", "--shard=1=x"]
    check(run(ADD, X, ZEROS, flags=flags), [4 * X])
    assert "raise --steps" in error(ADD, X, ZEROS, flags=["--checkpoint", file])


def read_outputs(folder):
    return {path.name: np.load(path).tolist() for path in folder.glob("out/*")}


@pytest.mark.parametrize(
    "x, plan",
    [
        (X, []),
        (X, ["--mesh=x=3", "--shard=0=x"]),
        ([X, X], ["--replicate"]),
        ([X, 2 * X], ["--replicate"]),
    ],
)
def test_results_outlast_a_kill_after_the_last_save(file, x, plan):
    flags = ["--steps=3", "--checkpoint", file, *plan]
    assert launch(file.parent, ADD, [x, ZEROS], flags, False).returncode == 0
    unbroken = read_outputs(file.parent)
    assert (2 * X).tolist() == unbroken.get("result_0.npy", unbroken.get("result_0.d0.npy"))
    for path in file.parent.glob("out/*"):
        path.unlink()
    assert launch(file.parent, ADD, [x, ZEROS], flags, False).returncode == 0
    assert read_outputs(file.parent) == unbroken


def test_results_of_other_inputs_are_refused(file):
    flags = ["--checkpoint", file]
    assert launch(file.parent, ADD, [X, ZEROS], flags, False).returncode == 0
    refused = launch(file.parent, ADD, [2 * X, ZEROS], flags, False)
    assert refused.returncode == 1 and "a run on other inputs" in refused.stderr
    assert launch(file.parent, ADD, [2 * X, ZEROS], [*flags, "--steps=2"], False).returncode == 0
    assert read_outputs(file.parent)["arg_1.npy"] == (3 * X).tolist()


def test_a_last_step_without_results_removes_none(file):
    flags = ["--steps=3", "--checkpoint", file]
    np.savez(file, step=3, arg_1=X)
    assert "variables but no results" in launch(file.parent, ADD, [X, X], flags, False).stderr
    assert read_outputs(file.parent) == {"arg_1.npy": X.tolist()}
    np.save(file.parent / "out/result_0", 7)
    refused = launch(file.parent, ADD, [X, X], flags, False)
    assert refused.returncode == 1 and "no result to put in place of" in refused.stderr
    assert read_outputs(file.parent)["result_0.npy"] == 7


def scaled(factor):
    """Its constant is in a function that it calls."""
    return f"""!t = tensor<4xi32>
    func.func @main(%x: !t, %v: {V}) -> !t {{
      %old = pdev.read_variable %v : {V}
      %y = call @scale(%x) : (!t) -> !t
      %new = arith.addi %old, %y : !t
      pdev.assign_variable %v, %new : {V}
      return %old : !t
    }}
    func.func private @scale(%x: !t) -> !t {{
      %c = arith.constant dense<{factor}> : !t
      %y = arith.muli %x, %c : !t
      return %y : !t
    }}"""


@pytest.mark.parametrize(
    "first, second",
    [
        (ADD, ADD.replace("addi", "muli")),
        (ADD, ADD.replace("%old, %x", "%old, %old")),
        (scaled(2), scaled(3)),
    ],
    ids=["op", "operand", "constant"],
)
def test_another_programs_file_is_refused_unless_adopted(file, first, second):
    run(first, X, ZEROS, flags=["--checkpoint", file])
    before, variable = file.read_bytes(), np.load(file)["arg_1"]
    flags = ["--steps=2", "--checkpoint", file]
    message = error(second, X, ZEROS, flags=flags)
    assert "saved by another program" in message and "--adopt-checkpoint" in message
    assert file.read_bytes() == before
    check(run(second, X, ZEROS, flags=[*flags, "--adopt-checkpoint"]), [variable])
    run(second, X, ZEROS, flags=["--steps=3", "--checkpoint", file])
    assert "another program" in error(first, X, ZEROS, flags=["--steps=4", "--checkpoint", file])


def test_the_same_program_in_other_forms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x", X)
    source = scaled(2)
    mesh = 'pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]\nfunc.func @main'
    constraint = "%z = pdev.constrain %x to <[[x]]> on @m : !t\n%y = call @scale(%z)"
    forms = {
        "a.mlir": source,
        "renamed.mlir": "// A note.\n" + source.replace("@scale", "@f").replace("@main", "@step"),
        "placed.mlir": source.replace("%old, %y", '%old, %y {pdev.device = "CPU:1"}'),
        "split.mlir": source.replace("func.func @main", mesh).replace(
            "%y = call @scale(%x)", constraint
        ),
        "other.mlir": scaled(3),
    }
    for name, text in forms.items():
        Path(name).write_text(text)
    tool("pd-opt", "a.mlir", "--emit-bytecode", "-o", "a.mlirbc")
    tool("pd-compile", "a.mlir", "--mesh=x=2", "--shard=0=x", "-o", "a.pdx")
    tool("pd-compile", "other.mlir", "-o", "other.pdx")
    flags = ["--input=x.npy", "--input=x.npy", "--checkpoint=saved.npz"]
    for step, name in enumerate([*list(forms)[:-1], "a.mlirbc", "a.pdx"], 1):
        tool("pd-run", name, *flags, f"--steps={step}")
        check(np.load("saved.npz")["arg_1"], (1 + 2 * step) * X)
    assert "another program" in tool("pd-run", "other.pdx", *flags, "--steps=9", status=1)


def test_two_runs_do_not_share_a_file(file):
    np.save(file.parent / "x", X)
    (file.parent / "p.mlir").write_text(ADD)
    command = ["pd-run", "p.mlir", "--input=x.npy", "--input=x.npy", "--checkpoint-every=1000"]
    forever = [*command, f"--steps={10**12}", "--checkpoint", file]
    with subprocess.Popen(forever, cwd=file.parent) as first:
        try:
            wait_for(file)
            assert "another run is using" in tool(*forever, status=1, cwd=file.parent)
            tool(*command, "--checkpoint=other.npz", cwd=file.parent)
        finally:
            first.kill()


def test_replicas(file):
    flags = ["--replicate", "--checkpoint", file]
    run(ADD, [X, X], ZEROS, flags=flags)
    check(run(ADD, [X, 2 * X, 3 * X], ZEROS, flags=[*flags, "--steps=2"]), [[X] * 3])
    check(run(ADD, [X] * 3, ZEROS, flags=[*flags, "--steps=3"]), [[2 * X, 3 * X, 4 * X]])
    assert "3 replicas that differed" in error(ADD, [X, X], ZEROS, flags=[*flags, "--steps=4"])


def test_files_that_do_not_fit(file):
    flags = ["--steps=9", "--checkpoint", file]
    np.savez_compressed(file, step=8, arg_1=X)
    check(run(ADD, X, ZEROS, flags=flags), [X])
    whole = file.read_bytes()
    for damaged in (whole[:-30], whole.replace((2 * X).tobytes(), X.tobytes())):
        file.write_bytes(damaged)
        assert "truncated or damaged" in error(ADD, X, ZEROS, flags=flags)
        assert file.read_bytes() == damaged
    np.savez(file, step=1, arg_1=X[:3])
    assert "saved.npz' holds tensor<3xi32>" in error(ADD, X, ZEROS, flags=flags)
    np.savez(file, step=1, arg_0=X, arg_1=X)
    assert "'arg_0', which is no variable" in error(ADD, X, ZEROS, flags=flags)
    np.savez(file, pdev_format_version=np.int32(2))
    assert "has version 2 of the format" in error(ADD, X, ZEROS, flags=flags)


def test_a_bad_destination_is_found_before_the_steps(file):
    forever = f"--steps={2**31 - 1}"
    assert "cannot write" in error(ADD, X, ZEROS, flags=[forever, "--checkpoint", file / "absent"])
    os.mkfifo(file)
    assert "no ordinary file" in error(ADD, X, ZEROS, flags=[forever, "--checkpoint", file])


def test_a_task_without_a_cluster():
    assert "start the program with mpirun" in error(ADD, X, ZEROS, flags=["--devices=/job:worker"])
