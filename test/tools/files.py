# RUN: %pytest %s
"""Ordinary files are read rightly, and the others get the cause and the fix."""

import gzip
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from pdtest import random, tool, type_of

X, Y = random(2, 3), random(2, 3, seed=1)
SUBTRACT = """func.func @main(%x: TYPE, %y: TYPE) -> TYPE {
  %z = arith.subf %x, %y : TYPE
  return %z : TYPE
}
"""
TEXT = SUBTRACT.replace("TYPE", type_of(X))
INPUTS = ["--input", "x.npy", "--input", "y.npy"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.mlir").write_text(TEXT)
    np.save("x.npy", X)
    np.save("y.npy", Y)


def check(*words, expected=X - Y, result="result_0"):
    tool("pd-run", *words, "--output-dir", "résultats finaux")
    np.testing.assert_array_equal(np.load(f"résultats finaux/{result}.npy"), expected, strict=True)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4)])
def test_every_form_of_npy(version, shape):
    x, y = random(*shape), random(*shape, seed=1)
    Path("p.mlir").write_text(SUBTRACT.replace("TYPE", type_of(x)))
    for name, array in ("x", np.array(x, ">f4")), ("y", np.array(y, order="F")):
        with open(f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
    check("p.mlir", *INPUTS, expected=x - y)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives(save):
    save("all.npz", second=Y.astype(">f4"), first=np.asfortranarray(X))
    check("p.mlir", "--input", "all.npz", expected=Y - X)
    check("p.mlir", "--input", "all.npz:first", "--input", "all.npz:second")
    lists = ["--input", "y.npy, all.npz:first", "--input", "all.npz:second"]
    check("p.mlir", "--replicate", *lists, result="result_0.d1")
    tool("pd-compile", "p.mlir", "--input", "all.npz", "-o", "p.pdx")
    check("p.pdx", *INPUTS)
    assert "no array 'x', but 'second'" in tool("pd-run", "p.pdx", "--input=all.npz:x", status=1)
    assert "name one" in tool("pd-run", "p.pdx", "--input", "all.npz,x.npy", status=1)


@pytest.mark.parametrize("start, newline", [("\ufeff", "\n"), ("", "\r\n"), ("\ufeff", "\r\n")])
def test_text_from_windows(start, newline):
    Path("p.mlir").write_text(f"{start}// é\n{TEXT}", encoding="utf-8", newline=newline)
    check("p.mlir", *INPUTS)
    assert "arith.subf" in tool("pd-opt", "p.mlir")


def test_bytecode():
    tool("pd-opt", "p.mlir", "--emit-bytecode", "-o", "p.mlirbc")
    check("p.mlirbc", *INPUTS)


def test_paths_and_lists_as_people_type_them():
    Path("p.mlir").rename("mon modèle $(1).mlir")
    Path("x.npy").rename("données, v2.npy")
    plan = ["--devices", "CPU:0, /cpu:1", "--mesh", "a = 2, b = 1", "--shard", "0 = a, _"]
    check("mon modèle $(1).mlir", "--input", "données, v2.npy", "--input", "y.npy", *plan)


@pytest.mark.parametrize("command", [["pd-run"], ["pd-opt"], ["pd-compile", "-o", "out"]])
@pytest.mark.parametrize(
    "name, contents, message",
    [
        ("saved", None, "is a SavedModel; open its folder with pdev.load"),
        ("saved/saved_model.pb", b"\x08\x01", "is a SavedModel"),
        ("frozen.pb", b"\n\x05", "convert_graph_def"),
        ("model.keras", b"PK\3\4", "is a Keras model"),
        ("x.npy", None, "give it with --input"),
        ("wide.mlir", TEXT.encode("utf-16"), "save it as UTF-8"),
        ("p.mlir.gz", gzip.compress(TEXT.encode(), mtime=0), "unpack it"),
        ("absent.pb", None, "No such file"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_what_is_no_program(command, name, contents, message):
    Path("saved").mkdir()
    Path("saved/saved_model.pb").touch()
    if contents:
        Path(name).write_bytes(contents)
    assert message in tool(*command, name, status=1)


@pytest.mark.parametrize(
    "write, message",
    [
        (lambda: np.save("x.npy", X.astype(float)), "astype(np.float32)"),
        (lambda: np.save("x.npy", X.astype(object)), "pickled Python objects; save numbers"),
        (lambda: Path("x.npy").write_bytes(pickle.dumps(X)), "is a pickle"),
        (lambda: Path("x.npy").write_bytes(Path("y.npy").read_bytes()[:-1]), "truncated"),
        (lambda: Path("x.npy").write_bytes(b"PK\3\4"), "truncated or damaged"),
    ],
)
def test_what_is_no_input(write, message):
    write()
    assert message in tool("pd-run", "p.mlir", *INPUTS, status=1)


def test_a_bad_folder_is_found_before_the_steps():
    flags = [f"--steps={2**62}", "--output-dir", "x.npy/out"]
    assert "Not a directory" in tool("pd-run", "p.mlir", *INPUTS, *flags, status=1)


def test_standard_output_by_name_is_not_replaced():
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        command = ["pd-compile", "p.mlir", "--emit=mlir", "-o", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True, timeout=60)
    assert Path("log").read_text().startswith("earlier\nmodule")


def test_pd_opt_knows_a_compiled_file():
    tool("pd-compile", "p.mlir", "-o", "p.pdx")
    assert "already compiled" in tool("pd-opt", "p.pdx", status=1)


def test_a_device_that_never_ends():
    assert "not a .npy file" in tool("pd-run", "p.mlir", "--input", "/dev/zero", status=1)
    assert "error" in tool("pd-run", "/dev/zero", status=1)


@pytest.mark.parametrize(
    "line",
    [
        "linalg.transpose ins(%x : memref<2x2xf32>) outs(%x : memref<2x2xf32>) permutation = [1, 0",
        '%y = "tf.Const"() : () -> tensor<*x!tf_type..resource>',
    ],
)
def test_a_syntax_error_that_mlir_reads_past(line):
    source = f"func.func @main(%x: memref<2x2xf32>) {{\n{line}\nreturn}}"
    printed = tool("pd-compile", "-", "-o", "-", input=source, status=1)
    assert printed.startswith("<stdin>:2:") and "internal error" not in printed


def test_damaged_bytecode_gets_a_status():
    tool("pd-opt", "p.mlir", "--emit-bytecode", "-o", "p.mlirbc")
    whole = Path("p.mlirbc").read_bytes()
    for at in range(4, len(whole), 5):
        damaged = whole[:at] + bytes([whole[at] ^ 0xA5]) + whole[at + 1 :]
        command = ["pd-compile", "-", "--emit=mlir", "-o", "-"]
        done = subprocess.run(command, input=damaged, capture_output=True, timeout=60)
        assert done.returncode in (0, 1) and b"internal error" not in done.stderr, at
