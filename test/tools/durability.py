# RUN: %pytest %s
"""A full disk, a kill, and caches that are shared or damaged lose nothing."""

import resource
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from pdtest import tool

T = "tensor<?xi32>"
RUN = ["pd-run", "p.mlir", "--input", "x.npy", "--output-dir"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PDEV_CACHE_DIR", "cache")
    Path("p.mlir").write_text(
        f"func.func @main(%x: {T}) -> {T} {{%y = arith.addi %x, %x : {T}\nreturn %y : {T}}}"
    )
    np.save("x.npy", np.arange(1000, dtype=np.int32))


def is_right(folder):
    return np.array_equal(np.load(f"{folder}/result_0.npy"), 2 * np.load("x.npy"))


@pytest.mark.parametrize(
    "command, output",
    [
        ([*RUN, "out"], "out/result_0.npy"),
        (["pd-compile", "p.mlir", "-o", "out/p.pdx"], "out/p.pdx"),
        (["pd-opt", "p.mlir", "-o", "out/p.mlir"], "out/p.mlir"),
    ],
)
def test_a_full_disk_keeps_the_old_file(command, output):
    Path("out").mkdir()
    tool(*command)
    old = Path(output).read_bytes()

    def shrink():
        resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))

    assert "error" in tool(*command, status=1, preexec_fn=shrink)
    assert list(Path("out").iterdir()) == [Path(output)] and Path(output).read_bytes() == old


def test_a_kill_during_a_write():
    np.save("x.npy", np.arange(1 << 24, dtype=np.int32))
    tool(*RUN, "out")
    with subprocess.Popen([*RUN, "out"]) as process:
        while process.poll() is None and len(list(Path("out").iterdir())) == 1:
            time.sleep(0.001)
        process.kill()
    assert is_right("out")


def test_processes_that_share_a_damaged_cache():
    tool(*RUN, "out")
    (entry,) = Path("cache").iterdir()
    assert (entry.stat().st_mode | entry.parent.stat().st_mode) & 0o077 == 0
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-9] + b"different")
    processes = [subprocess.Popen([*RUN, f"out{i}"]) for i in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    assert all(is_right(f"out{i}") for i in range(6))
    assert list(Path("cache").iterdir()) == [entry] and entry.read_bytes() == whole
