# RUN: %pytest %s
"""What could hang is a warning, and what would hang is an error that names both sides."""

import numpy as np
import pytest
from pdtest import error, mesh, random, run

T = "tensor<2xf32>"
SUM = f"pdev.all_reduce sum %x : {T}"
INPUTS = [random(2), [np.array(True), np.array(False)]]


def branches(first, second):
    return f"""func.func @main(%x: {T}, %flag: tensor<i1>) {{
      %condition = tensor.extract %flag[] : tensor<i1>
      scf.if %condition {{
        %0 = {first}
      }} else {{
        %0 = {second}
      }}
      return
    }}"""


def test_strict_refuses_what_it_cannot_prove():
    source = branches(SUM, f"math.exp %x : {T}")
    message = error(source, *INPUTS, flags=["--replicate", "--strict"])
    assert message.startswith("program.mlir:4:14: error: cannot prove")


@pytest.mark.parametrize(
    "other, parts",
    [
        (f"math.exp %x : {T}", ["CPU:0 waits in all_reduce", ":4:14", "CPU:1 has returned"]),
        (SUM.replace("sum", "max"), ["CPU:0", ":4:14", "CPU:1", ":6:14"]),
        (f"pdev.permute %x from [1, 0] : {T}", ["all_reduce", ":4:14", "permute", ":6:14"]),
    ],
)
def test_a_mismatch_names_both_sides(other, parts):
    message = error(branches(SUM, other), *INPUTS, flags=["--replicate"])
    assert all(part in message for part in parts)


def test_a_stuck_pair_does_not_wait_for_a_device_that_never_ends():
    source = f"""{mesh(x=2, y=2)}
    func.func @main(%x: {T}) -> {T} {{
      %row = pdev.device_id over [x]
      %id = pdev.device_id
      %zero = arith.constant 0 : index
      %forever = arith.cmpi ne, %row, %zero : index
      %first = arith.cmpi eq, %id, %zero : index
      %r = scf.while (%y = %x) : ({T}) -> {T} {{
        scf.condition(%forever) %y : {T}
      }} do {{
      ^bb0(%y: {T}):
        %next = math.cos %y : {T}
        scf.yield %next : {T}
      }}
      scf.if %first {{
        %0 = pdev.all_reduce sum %x over [y] : {T}
      }}
      return %r : {T}
    }}"""
    assert "CPU:1 has returned" in error(source, random(2), flags=["--replicate"])


def test_shapes_must_agree_only_within_a_group():
    source = f"""{mesh(x=2, y=2)} func.func @main(%x: tensor<?xf32>) {{
      %0 = pdev.all_reduce sum %x over [AXIS] : tensor<?xf32>
      return
    }}"""
    rows, flags = [random(n) for n in (2, 2, 3, 3)], ["--replicate", "--strict"]
    assert run(source.replace("AXIS", "y"), rows, flags=flags) == []
    assert "cannot prove" in error(source.replace("AXIS", "x"), rows, flags=flags)


def test_a_loop_over_rows_that_differ_between_devices():
    source = f"""func.func @main(%x: {T}, %rows: tensor<?xf32>) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %count = tensor.dim %rows, %zero : tensor<?xf32>
      scf.for %i = %zero to %count step %one {{
        %0 = {SUM}
      }}
      return
    }}"""
    inputs = [random(2), [random(2), random(3)]]
    assert "cannot prove" in error(source, *inputs, flags=["--replicate", "--strict"])
    assert "CPU:0 has returned" in error(source, *inputs, flags=["--replicate"])
