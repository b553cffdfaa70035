# RUN: %pytest %s
"""The examples build outside the tree against an installation, and do what they say."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(shutil.which("pd-run")).parents[1]
SQUARE = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = arith.mulf %x, %x ATTRIBUTES : tensor<2xf32>
  return %y : tensor<2xf32>
}"""
EXACT, ROUNDED = "[66049, 4]", "[65536, 4]"


def call(*command, fails=False, cwd=None, **variables):
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env={**os.environ, **variables}
    )
    assert done.returncode == fails, done.stdout + done.stderr
    return done.stderr if fails else done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BUILD, "--prefix", root / "first")
    return (root / "first").rename(root / "moved since")


def build(prefix, name):
    source = shutil.copytree(ROOT / "examples" / name, prefix.parent / name)
    flags = [f"-DCMAKE_{language}_FLAGS=-Wall -Werror" for language in ("C", "CXX")]
    call("cmake", "-S", source, "-B", source / "out", f"-DCMAKE_PREFIX_PATH={prefix}", *flags)
    call("cmake", "--build", source / "out")
    return source / "out"


@pytest.fixture(scope="module")
def plugins(prefix):
    return build(prefix, "plugin")


@pytest.fixture
def square(prefix, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([257, 2]))

    def run(*flags, attributes="", **options):
        (tmp_path / "square.mlir").write_text(SQUARE.replace("ATTRIBUTES", attributes))
        command = [prefix / "bin/pd-run", "square.mlir", "--input", "x.npy", *flags]
        return call(*command, cwd=tmp_path, **options)

    return run


def test_c_and_cpp_programs(prefix):
    out = build(prefix, "embedding")
    # The library finds the compiler of its own installation.
    assert call(out / "matmul", PATH="").endswith(
        "CUSTOM:0 = {CPU:0: [[10, 14], [14, 20]], CPU:1: [[1, 0], [0, 1]]}\n"
    )
    plan = ["--replicate", "--devices", "CPU:0,CPU:1"]
    call(prefix / "bin/pd-compile", "../accumulate.mlir", *plan, "-o", "accumulate.pdx", cwd=out)
    assert call(out / "accumulate", cwd=out).endswith("{CPU:0: [400, 600], CPU:1: [400, 600]}\n")


def test_an_opt_tool_of_ones_own(prefix):
    command = [build(prefix, "opt-tool") / "my-opt", ROOT / "examples/sharding/ffn.mlir"]
    command += ["--pdev-import-pipeline", "--pdev-read-layouts=mesh=m=2 shard=1=_,m"]
    done = subprocess.run(
        [*command, "--pdev-partition-pipeline", "--show-reductions"], capture_output=True, text=True
    )
    assert "pdev.replicate" in done.stdout and "remark: reduces 'tensor<8x16xf32>'" in done.stderr


def test_the_headers_include_only_what_is_installed(prefix):
    paths = [path for path in prefix.glob("include/**/*") if path.is_file()]
    texts = "".join(path.read_text() for path in paths)
    included = {prefix / "include" / name for name in re.findall('"(ParallelDevice/.*)"', texts)}
    assert included and included <= set(paths)


def test_the_library_exports_the_c_api_and_needs_no_llvm(prefix):
    (library,) = prefix.glob("lib*/**/libpdev_runtime.so")
    headers = "".join(path.read_text() for path in prefix.glob("include/ParallelDevice/CAPI/*"))
    declared = set(re.findall(r"PDEV_(?:CHECKED_)?API[\w\s*]*?\b(pdev_\w+)\(", headers))
    listed = call("nm", "--dynamic", "--defined-only", library)
    assert set(re.findall(r" [TDBRWV] (\w+)", listed)) == declared
    assert "LLVM" not in call("ldd", library)


def test_the_simulator_is_installed(square):
    assert f"SIMGPU:0 = {EXACT}" in square("--devices", "SIMGPU:0")


def test_a_pass_runs_on_its_own_type_of_device(square, plugins):
    plan = ["--replicate", "--devices", "CPU:0,EXAMPLE:0,CPU:1,EXAMPLE:1"]
    lines = square("--plugin", plugins / "example.so", *plan).splitlines()
    assert [line.split(" on ")[1] for line in lines] == [
        f"CPU:0 = {EXACT}",
        f"EXAMPLE:0 = {ROUNDED}",
        f"CPU:1 = {EXACT}",
        f"EXAMPLE:1 = {ROUNDED}",
    ]


def test_the_search_path_takes_folders_and_files(square, plugins, tmp_path):
    placed = '{pdev.device = "EXAMPLE:1"}'
    assert f"EXAMPLE:1 = {ROUNDED}" in square(attributes=placed, PDEV_PLUGIN_PATH=f":{plugins}")
    alone = shutil.copy(plugins / "example.so", tmp_path)
    assert f"EXAMPLE:1 = {EXACT}" in square(attributes=placed, PDEV_PLUGIN_PATH=alone)
    assert "unknown device 'EXAMPLE:1'" in square(attributes=placed, fails=True)
    assert "from PDEV_PLUGIN_PATH" in square(PDEV_PLUGIN_PATH="absent.so", fails=True)


def test_a_file_is_compiled_ahead_for_a_plugin(prefix, plugins, square, tmp_path):
    square()
    flags = ["--devices", "EXAMPLE:0", "--compiler-plugin", plugins / "example.compiler.so"]
    call(prefix / "bin/pd-compile", "square.mlir", *flags, "-o", "square.pdx", cwd=tmp_path)
    command = [prefix / "bin/pd-run", "square.pdx", "--input", "x.npy"]
    assert ROUNDED in call(*command, "--plugin", plugins / "example.so", cwd=tmp_path)
    assert "unknown device 'EXAMPLE:0'" in call(*command, cwd=tmp_path, fails=True)


def test_verify_finds_what_the_pass_changed(square, plugins):
    flags = ["--plugin", plugins / "example.so", "--devices", "EXAMPLE:0", "--verify"]
    assert "65536 for 66049" in square(*flags, fails=True)


def test_wrong_libraries_are_refused(square, plugins, tmp_path):
    assert "is a compiler plugin" in square("--plugin", plugins / "example.compiler.so", fails=True)
    message = square("--compiler-plugin", plugins / "example.so", fails=True)
    assert "does not define pdevCompilerPlugin" in message
    (tmp_path / "new.c").write_text("const unsigned pdevCompilerPlugin[4] = {99, 22};")
    call("cc", "-shared", "new.c", "-o", "new.so", cwd=tmp_path)
    assert "built for version 99" in square("--compiler-plugin", "new.so", fails=True)
