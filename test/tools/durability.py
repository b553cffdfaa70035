# RUN: %pytest %s
"""A full disk, a kill, and caches that are shared or damaged lose nothing."""

import os
import resource
import signal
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
    tool(*RUN, "out")
    assert os.listdir("out") == ["result_0.npy"]


def preload(monkeypatch, source):
    """Puts C functions in front of the C library's, in the tools."""
    header = "#define _GNU_SOURCE\n#include <stdio.h>\n#include <string.h>\n#include <unistd.h>\n"
    header += "#include <fcntl.h>\n#include <signal.h>\n#include <sys/stat.h>\n"
    tool("cc", "-shared", "-fPIC", "-xc", "-", "-o", "preload.so", input=header + source)
    monkeypatch.setenv("LD_PRELOAD", os.path.abspath("preload.so"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    "command, target",
    [
        ([*RUN, "out", "--checkpoint=saved.npz"], "saved.npz"),
        ([*RUN, "out"], "cache/"),
        ([*RUN, "out"], "/0.o"),
        (["pd-compile", "p.mlir", "-o", "p.pdx"], "/0.o"),
        (["pd-compile", "p.mlir", "-o", "p.pdx"], "p.pdx"),
    ],
)
def test_a_signal_leaves_no_temporary(command, target, number, monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", "tmp")
    # The whole group gets it, as from a terminal, just as the file is complete.
    preload(
        monkeypatch,
        f"""int rename(const char *from, const char *to) {{
          if (strstr(to, "{target}"))
            kill(0, {int(number)}), sleep(60);
          return renameat(AT_FDCWD, from, AT_FDCWD, to);
        }}""",
    )

    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    tool(*command, status=-number, start_new_session=True, preexec_fn=heed_ctrl_c)
    if number == signal.SIGKILL:
        assert list(Path().rglob(".pdev-*"))
        monkeypatch.delenv("LD_PRELOAD")
        tool(*command)
    # The compiler that pd-run has started may end a moment after it.
    deadline = time.monotonic() + 30
    while os.listdir("tmp") and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not list(Path().rglob(".pdev-*")) and not os.listdir("tmp")


def test_a_save_syncs_the_file_and_then_its_folder(monkeypatch):
    tool(*RUN, "out")
    preload(
        monkeypatch,
        """int fsync(int descriptor) {
          struct stat info;
          fstat(descriptor, &info);
          dprintf(1, "%s %d,", S_ISDIR(info.st_mode) ? "folder" : "file", !access("s.npz", F_OK));
          return 0;
        }""",
    )
    assert tool(*RUN, "out", "--checkpoint=s.npz") == "file 0,folder 1,"


def test_a_used_folder_keeps_no_earlier_output():
    tool(*RUN, "out", "--replicate", "--devices=CPU:0,CPU:1,CPU:2")
    others = {"result_0.d2.npy.old", "result_01.npy", "result_a.npy", "arg_1.npz", "x.npy"}
    for name in [*others, "arg_3.npy", "result_1.d0.npy"]:
        Path("out", name).touch()
    tool(*RUN, "out", "--replicate", "--devices=CPU:0,CPU:1")
    assert set(os.listdir("out")) == others | {"result_0.d0.npy", "result_0.d1.npy"}
    tool(*RUN, "out")
    assert set(os.listdir("out")) == others | {"result_0.npy"} and is_right("out")


def test_an_input_is_not_removed_for_its_name():
    os.link("x.npy", "arg_0.npy")
    tool("pd-run", "p.mlir", "--input=arg_0.npy", "--output-dir=.")
    assert Path("arg_0.npy").exists() and is_right(".")
    os.rename("arg_0.npy", "result_1.npy")
    message = tool("pd-run", "p.mlir", "--input=result_1.npy", "--output-dir=.", status=1)
    assert "would pass for an output" in message and Path("result_1.npy").exists()


def test_processes_that_share_a_damaged_cache():
    tool(*RUN, "out")
    (entry,) = Path("cache").glob("*.reply")
    assert (entry.stat().st_mode | entry.parent.stat().st_mode) & 0o077 == 0
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-9] + b"different")
    processes = [subprocess.Popen([*RUN, f"out{i}"]) for i in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    assert all(is_right(f"out{i}") for i in range(6))
    assert list(Path("cache").glob("*.reply")) == [entry] and entry.read_bytes() == whole
