# REQUIRES: mpi
# RUN: %pytest %s
"""Errors reach every rank, and nothing hangs or leaves half an output."""

import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from clustertest import TRANSPORTS, devices, mpirun, run_ranks, start, wait_for
from pdtest import random

transports = pytest.mark.parametrize("transport", TRANSPORTS)
STEP = Path(__file__).parents[2] / "examples/sharding/step.mlir"
BRANCHES = """func.func @main(%x: tensor<2xf32>, %first: i1) -> tensor<2xf32> {{
  %two = arith.constant 2 : i32
  %r = scf.if %first -> tensor<2xf32> {{
    {}
    scf.yield %a : tensor<2xf32>
  }} else {{
    {}
    scf.yield %a : tensor<2xf32>
  }}
  return %r : tensor<2xf32>
}}"""
SUM, MAX = (f"%a = pdev.all_reduce {kind} %x : tensor<2xf32>" for kind in ("sum", "max"))
ALONE = "%a = math.exp %x : tensor<2xf32>"
KEYED = "%a = pdev.keyed_all_reduce sum %x size %two group %key instance %key : tensor<2xf32>"
FOREVER = """%a = scf.while (%y = %x) : (tensor<2xf32>) -> tensor<2xf32> {
      scf.condition(%first) %y : tensor<2xf32>
    } do {
    ^bb0(%y: tensor<2xf32>):
      %z = math.cos %y : tensor<2xf32>
      scf.yield %z : tensor<2xf32>
    }"""


@pytest.fixture
def fail(tmp_path):
    """Runs on tasks 1 and 2 of three, and gives the one message that all ranks print."""
    for name, value in {"x": random(2), "x0": random(2), "x1": random(3), "x2": random(2)}.items():
        np.save(tmp_path / name, value)
    np.save(tmp_path / "yes", True)
    np.save(tmp_path / "no", False)

    def run(first, other, *flags, x="x.npy", transport="vader", program="p.mlir"):
        (tmp_path / "p.mlir").write_text(BRANCHES.format(first, other))
        command = ["pd-run", program, "--replicate", *devices(1, 2), f"--input={x}"]
        command += ["--input=no.npy,yes.npy", "--output-dir=out", *flags]
        logs = run_ranks(3, command, tmp_path, transport)
        assert [status for status, _ in logs] == [1] * 3 and not list(tmp_path.glob("out/*")), logs
        messages = [line for _, text in logs for line in text.splitlines() if "error:" in line]
        assert len(messages) == 3 and all(
            text.startswith(min(messages, key=len)) for text in messages
        ), logs
        return max(messages, key=len)

    return run


@transports
def test_a_failed_check(fail, transport):
    message = fail(
        'pdev.check %first, "never"\n' + SUM,
        'pdev.check %first, "gives up"\n' + SUM,
        transport=transport,
    )
    assert message == "p.mlir:8:5: error: gives up (on /job:worker/replica:0/task:1/device:CPU:0)"


def test_a_failure_ends_a_loop_in_another_task(fail):
    assert "gives up" in fail(FOREVER, 'pdev.check %first, "gives up"\n' + ALONE)


def test_collectives_that_differ(fail):
    assert "collectives differ in reduction" in fail(SUM, MAX)


@transports
def test_a_task_that_has_returned(fail, transport):
    message = fail(SUM, ALONE, transport=transport)
    assert "deadlock: " in message and "/job:worker/task:1 has returned" in message


def test_tasks_that_wait_for_each_other(fail):
    key = "%key = arith.extui %first : i1 to i32\n"
    message = fail(key + KEYED, key + KEYED)
    assert "deadlock: " in message and "group key 0" in message and "group key 1" in message


def test_the_deadline(fail):
    assert "exceeded its deadline" in fail(FOREVER, SUM, "--timeout=0.3")


def test_an_input_that_one_rank_lacks(fail, tmp_path):
    (tmp_path / "x1.npy").unlink()
    message = fail(SUM, SUM, x="x{rank}.npy")
    assert "cannot read 'x1.npy'" in message and message.endswith("(on /job:worker/task:1)")


def test_a_program_that_does_not_compile(fail):
    assert "p.mlir:4:" in fail("%a = nonsense", SUM)


def test_ranks_that_differ(fail, tmp_path):
    message = fail(SUM, SUM, x="x{rank}.npy")
    assert (
        "differ in the type of input 0: /job:worker/task:0 has 2xf32, "
        "and /job:worker/task:1 has 3xf32" in message
    )
    assert "differ in the plan" in fail(SUM, SUM, "--function=f{rank}")
    for rank, op in enumerate([SUM, SUM, MAX]):
        (tmp_path / f"{rank}.mlir").write_text(BRANCHES.format(op, op))
    assert "differ in the program's checksum" in fail(SUM, SUM, program="{rank}.mlir")


def test_a_cluster_that_does_not_fit(fail):
    assert "has 2 tasks, but MPI has started 3 ranks" in fail(SUM, SUM, "--cluster=worker=2")
    assert "the cluster has 3 tasks" in fail(SUM, SUM, "--cluster=worker=2,ps=1")


def train(folder, steps, *tasks):
    np.save(folder / "x", random(8, 16) / 300)
    np.save(folder / "w", random(16, 16))
    np.save(folder / "v", np.zeros((16, 16), np.float32))
    plan = [f"--mesh=x={len(tasks)}", "--shard=0=x,_", "--shard=1=x,_", *devices(*tasks)]
    inputs = [f"--input={name}.npy" for name in "xwv"]
    return ["pd-run", str(STEP), *plan, *inputs, f"--steps={steps}", "--output-dir=out"]


SAVES = ["--checkpoint=saved.npz", "--checkpoint-every=50"]


@transports
@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_rank_ends_the_job(number, rank, transport, tmp_path):
    command = [*train(tmp_path, 10**12, 0, 1), *SAVES, "--timeout=2"]
    with start(2, command, tmp_path, transport) as (job, send):
        wait_for(tmp_path / "saved.npz")
        send(rank, number)
        _, text = job.communicate(timeout=60)
    assert job.returncode != 0 and not (tmp_path / "out").exists()
    assert number == signal.SIGKILL or f"task:{rank} has given no sign of life for 2 s" in text
    assert np.load(tmp_path / "saved.npz")["step"] % 50 == 0


def test_a_killed_run_resumes(tmp_path):
    def finish(steps, *tasks, flags=()):
        command = [*mpirun(len(set(tasks))), *train(tmp_path, steps, *tasks), *flags]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=100)
        return np.load(tmp_path / "out/arg_1.npy")

    with start(2, [*train(tmp_path, 10**12, 0, 1), *SAVES], tmp_path) as (job, send):
        wait_for(tmp_path / "saved.npz")
        send(1, signal.SIGKILL)
        job.communicate(timeout=60)
    saved = (tmp_path / "saved.npz").read_bytes()
    steps = int(np.load(tmp_path / "saved.npz")["step"]) + 120
    unbroken = finish(steps, 0, 1)
    assert np.abs(unbroken - np.load(tmp_path / "saved.npz")["arg_1"]).max() > 1e-4
    np.testing.assert_array_equal(finish(steps, 0, 1, flags=SAVES), unbroken)
    # With more tasks or fewer, only the order of sums changes.
    for tasks in [(0, 1, 2), (0,)]:
        (tmp_path / "saved.npz").write_bytes(saved)
        np.testing.assert_allclose(finish(steps, *tasks, flags=SAVES), unbroken, atol=1e-5)
