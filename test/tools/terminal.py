# RUN: %pytest %s
"""What the tools show to a person: help, progress, and text from a program."""

import json
import os
import pty
import re
import shlex
import signal
from pathlib import Path

import numpy as np
import pytest
from pdtest import tool

T = "tensor<2xf32>"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["pd-opt", "pd-compile", "pd-run"])
def test_help(name):
    text = tool(name, "--help")
    assert f"example:\n  {name} " in text and len(re.findall("^  -", text, re.M)) < 80
    assert tool(name, "--version").startswith(f"{name} (ParallelDevice) ")


def test_the_example_of_pd_opt():
    text = tool("pd-opt", "--help")
    assert "--pdev-cpu-pipeline " in text and "--cse" in tool("pd-opt", "--help-list")
    assert "--pdev-place\n    Give every op a device" in tool("pd-opt", "--show-passes")
    Path("model.mlir").symlink_to(Path(__file__).parents[2] / "examples/sharding/ffn.mlir")
    command = shlex.split(text.split("example:")[1].replace("\\\n", ""))
    assert "pdev.replicate" in tool(*command)


@pytest.mark.parametrize("command", [["pd-run"], ["pd-compile", "-o", "p.pdx"]])
def test_a_long_compile_shows_progress(command):
    # It is ended at the first sign of progress.
    steps = "".join(f"%{i + 1} = math.sin %{i} : {T}\n" for i in range(300_000))
    Path("p.mlir").write_text(f"func.func @main(%0: {T}) -> {T} {{{steps}return %300000 : {T}}}")
    child, terminal = pty.fork()
    if child == 0:
        os.execvpe(command[0], [*command, "p.mlir"], os.environ | {"TERM": "xterm"})
    try:
        assert re.match(rb"\r\x1b\[Kcompiling for 1 s: \w+", os.read(terminal, 1000))
    finally:
        os.killpg(child, signal.SIGKILL)
        os.waitpid(child, 0)


def test_text_from_a_program_stays_text():
    hostile = r"\1B[2J\0A\22$(touch made)<b>\FF"
    Path("p.mlir").write_text(f"""func.func @"{hostile}"(%x: {T}) -> tensor<f32> {{
      %0 = "tf.Const"() {{value = dense<0> : tensor<i32>}} : () -> tensor<i32>
      %1 = "tf.CheckNumerics"(%x) {{message = "{hostile}"}} : ({T}) -> {T} loc("{hostile}":1:1)
      %2 = "tf.Sum"(%1, %0) : ({T}, tensor<i32>) -> tensor<f32> loc("{hostile}":2:1)
      return %2 : tensor<f32>
    }}""")
    np.save("good.npy", np.float32([1, 2]))
    np.save("bad.npy", np.float32([1, np.nan]))
    run = ["pd-run", "p.mlir", "--mesh=x=2", "--shard=0=x"]
    files = ["--trace=trace.json", "--report=report.json", "--report=report.html", "--report=r.txt"]
    tool(*run, "--input=good.npy", *files)
    printed = [
        Path("r.txt").read_text(errors="replace"),
        tool(*run, "--input=bad.npy", status=1, errors="replace"),
        tool(*run, "--input=good.npy", "--function=other", status=1, errors="replace"),
    ]
    assert all(r'\x1b[2J\x0a"$(touch made)' in text and "\x1b" not in text for text in printed)
    for name in "trace.json", "report.json":
        assert "$(touch made)" in json.dumps(json.loads(Path(name).read_bytes()))
    assert b"made)<b>" not in Path("report.html").read_bytes() and not Path("made").exists()
