# REQUIRES: mpi
# RUN: %pytest %s
"""Sizes at which memory and MPI's counts matter."""

import os
import sys

import numpy as np
import pytest
from clustertest import devices, run_ranks


def test_each_rank_reads_its_part(tmp_path):
    rows, t = 65536, "tensor<65536x1024xf32>"
    np.save(tmp_path / "x.npy", np.ones((rows, 1024), np.float32))
    (tmp_path / "p.mlir").write_text(f"""func.func @main(%x: {t}) -> tensor<f32> {{
      %all = arith.constant dense<[0, 1]> : tensor<2xi32>
      %0 = "tf.Max"(%x, %all) : ({t}, tensor<2xi32>) -> tensor<f32>
      return %0 : tensor<f32>
    }}""")
    (tmp_path / "peak.py").write_text(
        "import os, sys\n"
        "_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, 'pd-run', sys.argv[1:]), 0)\n"
        "print(status, usage.ru_maxrss)"
    )
    flags = ["--mesh=x=4", "--shard=0=x,_", *devices(0, 0, 0, 1), "--input=x.npy"]
    logs = run_ranks(2, [sys.executable, "peak.py", "pd-run", "p.mlir", *flags], tmp_path)
    status, kibibytes = map(int, logs[1][1].split())
    # A quarter of the file, and a copy of that.
    assert status == 0 and kibibytes < rows * 4 * 0.75 and "= 1\n" in logs[0][1]


@pytest.mark.skipif(
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 15 << 30, reason="needs 16 GB"
)
@pytest.mark.parametrize(
    "op, expected",
    [("all_reduce sum %x", 3), ("broadcast_from %x root 1", 2), ("permute %x from [1, -1]", 2)],
)
def test_more_than_2_gib(op, expected, tmp_path):
    count = 2**31 + 5
    t = f"tensor<{count}xi8>"
    (tmp_path / "p.mlir").write_text(f"""func.func @main() -> i8 {{
      %id = pdev.device_id
      %one = arith.constant 1 : i8
      %small = arith.index_cast %id : index to i8
      %own = arith.addi %small, %one : i8
      %x = tensor.splat %own : {t}
      %y = pdev.{op} : {t}
      %last = arith.constant {count - 1} : index
      %r = tensor.extract %y[%last] : {t}
      return %r : i8
    }}""")
    logs = run_ranks(2, ["pd-run", "p.mlir", "--replicate", *devices(0, 1)], tmp_path)
    assert [status for status, _ in logs] == [
        0,
        0,
    ] and f"task:0/device:CPU:0 = {expected}\n" in logs[0][1]
