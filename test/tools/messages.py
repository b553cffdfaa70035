# RUN: %pytest %s
"""Bad input gives one message, and exit status 1 or 2."""

import subprocess

import numpy as np
import pytest
from pdtest import error, random

X = random(2, 3)


def program(op="math.exp %x", attributes=""):
    return f"""func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {{
  %y = {op} {attributes} : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}}"""


@pytest.mark.parametrize(
    "source, start",
    [
        (program("math.exp %z"), "program.mlir:2:17: error: use of undeclared SSA value"),
        (program()[:-1], "program.mlir:3:"),
        ("", "program.mlir: error: the program has no public function"),
        (
            program(attributes='{pdev.device = "TPU:0"}'),
            "program.mlir:2:8: error: unknown device 'TPU:0'",
        ),
        (
            program('"other.op"(%x) : (tensor<2x3xf32>) ->').replace("->  :", "->"),
            "program.mlir:2:8: error: cannot compile 'other.op'",
        ),
    ],
)
def test_a_bad_program(source, start):
    assert error(source, X).startswith(start)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("x, named", [(X.T, "3x2xf32"), (X.astype(np.float64), "astype")])
def test_a_wrong_array(x, named, compiled):
    message = error(program(), x, declared_types=compiled)
    assert message.startswith("program.mlir:1:17: error: ")
    assert named in message and "2x3xf32" in message


@pytest.mark.parametrize(
    "inputs, flags, text",
    [
        ([X, X], [], "takes 1 inputs, but got 2"),
        ([[X, X]], [], "an input per device needs --replicate"),
        ([[X, X]], ["--replicate", "--devices", "CPU:0"], "inputs for 2 devices"),
        ([X], ["--devices", "TPU:0"], "unknown device 'TPU:0'"),
        ([X], ["--devices", "CPU:zero"], "CPU:zero"),
        ([X], ["--function", "other"], "no function 'other'; it has main"),
        ([X], ["--target-cpu", "z80"], "unknown target CPU 'z80'"),
        ([X], ["--target-cpu", "+fast"], "not 'fast'"),
    ],
)
def test_a_bad_plan(inputs, flags, text):
    assert text in error(program(), *inputs, flags=flags)


def test_strict_makes_a_warning_an_error():
    source = program(attributes='{pdev.device = "CPU:1"}')
    assert "are ignored" in error(source, X, flags=["--replicate", "--strict"])


@pytest.mark.parametrize(
    "command",
    [["pd-run"], ["pd-run", "-", "--fast"], ["pd-compile", "-"], ["pd-compile", "-", "-o"]],
)
def test_bad_usage(command):
    assert subprocess.run(command, stdin=subprocess.DEVNULL).returncode == 2
