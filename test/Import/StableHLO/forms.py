# RUN: %pytest %s
"""One program of JAX's in each form, and what JAX gave for it."""

from pathlib import Path

import numpy as np
import pytest
from pdtest import error, run

INPUTS = Path(__file__).parent / "Inputs"
X, *EXPECTED = np.load(INPUTS / "sample.npz").values()
BYTECODE = (INPUTS / "sample.mlirbc").read_bytes()


@pytest.mark.parametrize("name", ["sample.mlir", "sample-generic.mlir", "sample.mlirbc"])
@pytest.mark.parametrize("flags", [["--verify"], ["--one-device"]])
def test_each_form(name, flags):
    results = run((INPUTS / name).read_bytes(), X, flags=flags)
    for actual, expected in zip(results, EXPECTED, strict=True):
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_text_with_a_byte_order_mark_and_crlf():
    text = b"\xef\xbb\xbf" + (INPUTS / "sample.mlir").read_bytes().replace(b"\n", b"\r\n")
    np.testing.assert_allclose(run(text, X)[0], EXPECTED[0], atol=1e-5)


@pytest.mark.parametrize("length", range(5, len(BYTECODE), len(BYTECODE) // 20))
def test_truncated_bytecode(length):
    assert "program.mlir" in error(BYTECODE[:length], X)


def test_a_version_or_an_op_that_is_unknown_is_named():
    assert "this is StableHLO 9." in error(BYTECODE.replace(b"StableHLO_v1", b"StableHLO_v9"), X)
    assert "vhlo.abs_v7" in error(BYTECODE.replace(b"abs_v1", b"abs_v7"), X)
    assert "stablehlo.abz" in error(BYTECODE.replace(b"abs_v1", b"abz_v1"), X)


def test_too_few_devices():
    assert "mesh has 4 devices" in error(BYTECODE, X, flags=["--devices", "CPU:0,CPU:1"])


def test_bytecode_in_which_an_attribute_contains_itself():
    assert "contains itself" in error((INPUTS / "cyclic.mlirbc").read_bytes(), X)
