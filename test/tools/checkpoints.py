# RUN: %pytest %s
"""--steps and --checkpoint, in one process."""

import os

import numpy as np
import pytest
from pdtest import check, error, launch, run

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
    assert saved == {"pdev_format_version": 1, "step": 3, "arg_1": [3, 6, 9, 12]}
    flags = ["--steps=5", "--checkpoint", file, "--mesh=x=3", "--shard=1=x"]
    check(run(ADD, X, ZEROS, flags=flags), [4 * X])
    finished = launch(file.parent, ADD, [X, ZEROS], flags, declared_types=False)
    assert finished.returncode == 0 and "variables but no results" in finished.stderr
    outputs = {path.name: np.load(path).tolist() for path in file.parent.glob("out/*")}
    assert outputs == {"arg_1.npy": (5 * X).tolist()}
    assert "raise --steps" in error(ADD, X, ZEROS, flags=["--checkpoint", file])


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
