# REQUIRES: mpi
# RUN: %pytest %s
"""Replicated, placed and sharded programs across tasks give what NumPy gives."""

import random as drawing

import numpy as np
import pdtest
import pipelinetest
import pytest
from clustertest import TRANSPORTS, device, devices, mpirun, run_ranks
from pdtest import check, element_type, random, run
from randomtest import SEED, check_random_layout
from shardtest import plan, trace

# The ranks, and the task of each device.
CLUSTERS = {"two": (2, (0, 1)), "two-of-two": (2, (0, 1, 1, 0)), "idle-first": (3, (1, 2))}


@pytest.fixture(params=[(name, way) for name in CLUSTERS for way in TRANSPORTS], ids="-".join)
def tasks(request, monkeypatch):
    ranks, tasks = CLUSTERS[request.param[0]]
    monkeypatch.setattr(pdtest, "LAUNCHER", mpirun(ranks, request.param[1]))
    return tasks


@pytest.fixture
def two_ranks(monkeypatch):
    monkeypatch.setattr(pdtest, "LAUNCHER", mpirun(2))


def check_every_collective(flags, n, rows=5):
    t, d = f"tensor<{rows}x3xf32>", "tensor<?x?xf32>"
    types = f"{t}, {t}, {d}, {d}, {d}, {d}, {t}, {t}"
    source = f"""func.func @main(%x: {t}) -> ({types}) {{
      %0 = pdev.all_reduce sum %x : {t}
      %1 = pdev.all_reduce max %x : {t}
      %2 = pdev.all_gather %x dim 0 : {t} -> {d}
      %3 = pdev.reduce_scatter sum %x dim 0 : {t} -> {d}
      %4 = pdev.reduce_scatter sum %x dim 1 : {t} -> {d}
      %5 = pdev.all_to_all %x split 1 concat 0 : {t} -> {d}
      %6 = pdev.permute %x from {list(range(-1, n - 1))} : {t}
      %7 = pdev.broadcast_from %x root {n - 1} : {t}
      return %0, %1, %2, %3, %4, %5, %6, %7 : {types}
    }}"""
    xs = [random(rows, 3, seed=k) for k in range(n)]
    total, joined = sum(xs), np.vstack(xs)
    expected = [[total] * n, [np.max(xs, 0)] * n, [joined] * n, np.array_split(total, n)]
    expected += [np.array_split(x, n, 1) for x in (total, joined)]
    expected += [[0 * xs[0], *xs[:-1]], [xs[-1]] * n]
    check(run(source, xs, flags=["--replicate", "--steps=3", *flags]), expected)


# Small inputs travel with the offers.
@pytest.mark.parametrize("rows", [5, 20_001])
def test_every_collective(tasks, rows):
    check_every_collective(devices(*tasks), len(tasks), rows)


def test_inputs_that_are_small_in_one_task_only(two_ranks):
    check_every_collective(devices(1, 0, 1), 3, rows=101)


@pytest.mark.parametrize("disabled", ["", "nccl"])
@pytest.mark.parametrize("owners", [(0, 1), (1, 0, 0, 1)])
def test_gpus(two_ranks, owners, disabled, monkeypatch):
    monkeypatch.setenv("PDEV_GPU_DISABLE", disabled)
    check_every_collective(devices(*owners, kind="SIMGPU"), len(owners), rows=8)


def test_a_gpu_beside_a_cpu(two_ranks):
    check_every_collective(["--devices", f"{device(0)},{device(1, 'SIMGPU:0')}"], 2)


def test_reductions_that_mpi_lacks(two_ranks):
    cases = [
        ("sum", np.add, np.int8),
        ("prod", np.multiply, np.float16),
        ("min", np.minimum, np.float64),
    ]
    types = [f"tensor<140000x{element_type(dtype)}>" for *_, dtype in cases]
    ops = [f"%r{k} = pdev.all_reduce {case[0]} %x{k} : {types[k]}" for k, case in enumerate(cases)]
    source = f"""func.func @main({", ".join(f"%x{k}: {t}" for k, t in enumerate(types))})
        -> ({", ".join(types)}) {{ {" ".join(ops)} return %r0, %r1, %r2 : {", ".join(types)} }}"""
    inputs = [[random(140_000, dtype=dtype, seed=d) * 3 for d in range(2)] for *_, dtype in cases]
    inputs[2][0][5] = inputs[2][1][9] = np.nan
    expected = [[case[1](*pair)] * 2 for case, pair in zip(cases, inputs, strict=True)]
    check(run(source, *inputs, flags=["--replicate", *devices(0, 1)]), expected, 0)


def test_groups_by_keys_that_are_data(tasks):
    source = """func.func @main(%x: tensor<?xi32>, %size: i32, %key: i32) -> tensor<?xi32> {
      %0 = pdev.keyed_all_reduce sum %x size %size group %key instance %key : tensor<?xi32>
      return %0 : tensor<?xi32>
    }"""
    n = len(tasks)
    xs, keys = [np.int32([10**d, d]) for d in range(n)], [np.int32(d // 2) for d in range(n)]
    actual = run(
        source, xs, np.int32(2), keys, flags=["--replicate", "--steps=20", *devices(*tasks)]
    )
    check(actual, [[xs[d] + xs[d ^ 1] for d in range(n)]])


def test_a_remote_product_and_a_result_whose_size_is_data(tasks):
    source = f"""func.func @main(%x: tensor<9x9xf32>) -> (tensor<*xf32>, tensor<*xi64>) {{
      %0 = "tf.MatMul"(%x, %x) {{device = "{device(tasks[1])}"}}
          : (tensor<9x9xf32>, tensor<9x9xf32>) -> tensor<*xf32>
      %1 = "tf.Neg"(%0) {{device = "{device(tasks[0])}"}} : (tensor<*xf32>) -> tensor<*xf32>
      %2 = "tf.Relu"(%1) {{device = "{device(tasks[1])}"}} : (tensor<*xf32>) -> tensor<*xf32>
      %3 = "tf.Where"(%2) {{device = "{device(tasks[1])}"}} : (tensor<*xf32>) -> tensor<*xi64>
      return %1, %3 : tensor<*xf32>, tensor<*xi64>
    }}"""
    x = random(9, 9)
    check(run(source, x), [-x @ x, np.argwhere(x @ x < 0)])


@pytest.mark.parametrize("case", range(3))
def test_any_layout_of_any_program(tasks, case, request):
    rng = drawing.Random(f"{SEED}/{request.node.name}")
    check_random_layout(rng, [(2,)] if len(tasks) == 2 else [(4,), (2, 2)], devices(*tasks))


def test_verify_and_report(two_ranks, tmp_path):
    x = random(7, 5)
    source = trace(lambda tf, x: tf.Sum(x, 0), x)
    flags = [*plan("x=2", "x,_"), *devices(0, 1), "--verify", "--report", tmp_path / "report.txt"]
    check(run(source, x, flags=[*flags, "--trace", tmp_path / "trace.json"]), [x.sum(0)])
    assert {path.name for path in tmp_path.iterdir()} == {
        "report.txt",
        "trace.json",
        "trace.1.json",
    }


@pytest.mark.parametrize(
    "prefix, flags",
    [
        ([], ["--cluster", "ps=1, worker=1"]),
        (["env", 'TF_CONFIG={\\"cluster\\": {\\"ps\\": [1], \\"worker\\": [2]}}'], []),
    ],
)
def test_jobs(prefix, flags, tmp_path):
    (tmp_path / "p.mlir").write_text("""func.func @main() -> index {
      %0 = pdev.device_id
      return %0 : index
    }""")
    command = [*prefix, "pd-run", "p.mlir", "--replicate", "--devices=/job:ps,/job:worker", *flags]
    (status, text), other = run_ranks(2, command, tmp_path)
    assert (
        status == 0 and other == (0, "") and "on /job:ps/replica:0/task:0/device:CPU:0 = 0" in text
    )


@pytest.mark.parametrize("data", [1, 2])
def test_a_stage_in_each_task(two_ranks, data):
    flags = devices(*[0] * data, *[1] * data)
    pipelinetest.check_steps(131, [*pipelinetest.stages(2, 3, data), *flags, "--verify"])
