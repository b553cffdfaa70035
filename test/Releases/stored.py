# RUN: %pytest %s
"""What each release stored still opens, and what it declared still links.

A release's folder never changes. Its .pdx files and its bytecode are of its step.mlir, and
saved.npz is that program's checkpoint after one step.
"""

import platform
import re
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from pdtest import tool

HERE = Path(__file__).parent
LIBRARY = Path(shutil.which("pd-run")).parents[1] / "lib/libpdev_runtime.so"
INPUTS = ["--input=x.npy", "--input=total.npy", "--output-dir=."]


@pytest.fixture(params=sorted(HERE.glob("Inputs/*")), ids=lambda path: path.name, autouse=True)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "release"))
    np.save("x.npy", np.float32([1, 2, 4]))
    np.save("total.npy", np.float32([10, 20, 30]))


@pytest.mark.parametrize("name", ["step.mlir", "step.mlirbc", "cpu.pdx", "gpu.pdx"])
def test_a_program_resumes_from_saved_variables(name):
    if name.endswith(".pdx") and platform.machine() != "x86_64":
        pytest.skip("its code is for x86-64")
    tool("pd-run", name, *INPUTS, "--steps=3", "--checkpoint=saved.npz")
    assert np.load("arg_1.npy").tolist() == [16, 32, 54] and np.load("result_0.npy") == 102


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is for x86-64")
def test_the_forms_of_a_program_share_a_checkpoint():
    for step, name in enumerate(["step.mlir", "step.mlirbc", "cpu.pdx", "step.mlir"], 2):
        tool("pd-run", name, *INPUTS, f"--steps={step}", "--checkpoint=saved.npz")
    assert np.load("arg_1.npy").tolist() == [20, 40, 70]


def test_a_newer_pdx_is_refused():
    old = Path("cpu.pdx").read_bytes()
    Path("new.pdx").write_bytes(old[:4] + struct.pack("<I", 99) + old[8:])
    assert "version 99" in tool("pd-run", "new.pdx", status=1)


def test_newer_bytecode_is_refused():
    # The section of the dialect's version: its number, its size and 1, as variable integers.
    old = Path("step.mlirbc").read_bytes()
    assert old.count(b"\x07\x03\x03") == 1
    Path("new.mlirbc").write_bytes(old.replace(b"\x07\x03\x03", b"\x07\x03\xc7"))
    assert "version 99 of the pdev dialect" in tool("pd-run", "new.mlirbc", status=1)


def test_the_c_interfaces_keep_their_signatures_and_layouts():
    tool("cc", "-fsyntax-only", "-Werror", "-I", HERE.parents[1] / "include", "interfaces.c")


def test_the_library_exports_the_released_symbols_and_no_others():
    pinned = "".join(path.read_text() for path in HERE.glob("Inputs/*/interfaces.c"))
    listed = tool("nm", "--dynamic", "--defined-only", LIBRARY)
    exported = set(re.findall(r" [TDBRWV] (\w+)", listed))
    assert exported == set(re.findall(r"\b(pdev_\w+)\((?!\*)", pinned))
