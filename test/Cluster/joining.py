# REQUIRES: mpi
# RUN: %pytest %s
"""pd-run starts MPI only for a program that needs it, and only under MPI's own launcher."""

import os
from pathlib import Path

import numpy as np
import pytest
from clustertest import device, devices, get_settings, mpirun, run_ranks
from pdtest import tool

V = "!pdev.variable<tensor<i64>>"
ADD = f"""// No device is "/job:worker".
func.func @main(%x: tensor<i64>, %v: {V}) -> tensor<i64> {{
  %old = pdev.read_variable %v : {V}
  %new = arith.addi %old, %x : tensor<i64>
  pdev.assign_variable %v, %new : {V}
  return %new : tensor<i64>
}}"""
INPUTS = ["--input=x0.npy", "--input=x0.npy"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.mlir").write_text(ADD)
    np.save("x0", 1)
    np.save("x1", 10)


def test_a_rank_runs_several_programs_by_itself():
    step = "pd-run p.mlir --input x$R.npy --output-dir out$R --input"
    script = f"R=$OMPI_COMM_WORLD_RANK; {step} x0.npy && {step} out$R/arg_1.npy"
    tool(*mpirun(2), "sh", "-c", script)
    assert [np.load(f"out{rank}/result_0.npy") for rank in range(2)] == [3, 21]


@pytest.mark.parametrize("flags", [[], ["--cluster=worker=3"]])
def test_ranks_with_one_command_leave_one_set_of_files(flags):
    saves = ["--checkpoint=saved.npz", "--checkpoint-every=10", "--steps=200"]
    tool(*mpirun(3), "pd-run", "p.mlir", *INPUTS, *saves, "--output-dir=out", *flags)
    outputs = {path.name: np.load(path) for path in Path("out").iterdir()}
    assert outputs == {"result_0.npy": 201, "arg_1.npy": 201} and not list(Path().glob(".pdev*"))
    assert np.load("saved.npz")["arg_1"] == 201


@pytest.mark.parametrize("name", ["placed.mlir", "placed.mlirbc", "placed.pdx", "escaped.mlir"])
def test_a_task_in_the_program_joins(name):
    placed = ADD.replace("%old, %x", f'%old, %x {{pdev.device = "{device(1)}"}}')
    Path("placed.mlir").write_text(placed)
    Path("escaped.mlir").write_text(placed.replace("/job", "\\2Fjob"))
    tool("pd-opt", "placed.mlir", "--emit-bytecode", "-o", "placed.mlirbc")
    tool("pd-compile", "placed.mlir", "-o", "placed.pdx")
    # The second time, the result comes from the checkpoint.
    for _ in range(2):
        (status, text), other = run_ranks(2, ["pd-run", name, *INPUTS, "--checkpoint=s.npz"], ".")
        assert status == 0 and other == (0, "") and "task:1/device:CPU:0 = 2" in text


@pytest.mark.parametrize("flags", [devices(0), ["--cluster=worker=1"]])
def test_the_launcher_of_another_mpi_is_refused(flags):
    environment = {f"OMPI_MCA_{name}": value for name, value in get_settings("vader").items()}
    environment |= os.environ | {"PMI_RANK": "0", "PMI_SIZE": "2"}
    command = ["pd-run", "p.mlir", *INPUTS, *flags, "--output-dir=out"]
    assert "started 2 ranks, but MPI sees 1" in tool(*command, status=1, env=environment)
    assert not Path("out").exists()
