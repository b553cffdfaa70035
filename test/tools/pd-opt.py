# RUN: %pytest %s
"""pd-opt's messages are safe to show, and it takes mlir-opt's flags."""

from pathlib import Path

import pytest
from pdtest import tool

PROGRAM = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = math.exp %x : tensor<2xf32>
  %unused = math.sin %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""
MODES = pytest.mark.parametrize("flags", [[], ["--verify-diagnostics"], ["--split-input-file"]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def optimize(text, *flags, status=0):
    Path("p.mlir").write_text(text)
    return tool("pd-opt", "p.mlir", *flags, status=status)


def failing(location=""):
    return rf"""func.func @main() {{
      %false = arith.constant false
      pdev.check %false, "a\1B[2J\0Ab" {location}
      return
    }}"""


@MODES
def test_source_is_escaped(flags):
    printed = optimize('// ---\x1b[2J\n\t#a = ["\x1b[2J", ?] // \x07', *flags, status=1)
    assert '\n #a = ["\\x1b[2J", ?] // \\x07\n' + " " * 17 + "^\n" in printed
    assert "\x1b" not in printed and "\x07" not in printed


@MODES
@pytest.mark.parametrize("location", ["", "loc(unknown)", r'loc("\1B[2J\0A":1:1)', r'loc("\1B")'])
def test_messages_and_file_names_are_escaped(flags, location):
    printed = optimize(failing(location), "--pdev-report-failed-checks", *flags, status=1)
    assert "a\\x1b[2J\\x0ab\n" in printed and "\x1b" not in printed


@MODES
@pytest.mark.parametrize(
    "location", ['"other.txt":1:1', 'callsite("p.mlir":1:1 at "other.txt":1:1)']
)
@pytest.mark.parametrize("stage", ["parser", "pass"])
def test_other_files_are_not_quoted(flags, location, stage):
    Path("other.txt").write_text("private\n")
    text = failing(f"loc({location})") if stage == "pass" else f"func.return loc({location})"
    printed = optimize(text, "--pdev-report-failed-checks", *flags, status=1)
    assert location.split(":")[0].split('"')[1] + ":1:1: error:" in printed
    assert "private" not in printed


def test_the_dump_of_an_op_keeps_its_lines():
    printed = optimize("func.func @main() { func.func @inner() { return } return }", status=1)
    assert "see current operation" in printed and "\\x0a" not in printed


def test_split_input_file():
    text = f"{PROGRAM}// -----\n?\n// -----\nfunc.func private @last()"
    assert "p.mlir:7:1: error:" in optimize(text, "--split-input-file", status=1)
    flags = ["--split-input-file=// next", "--output-split-marker=// between"]
    assert optimize(f"{PROGRAM}// next\n{PROGRAM}", *flags).count("}\n\n// between\nmodule") == 1


def test_verify_diagnostics():
    flag, expectation = "--verify-diagnostics", "// expected-error @below {{expected operation}}\n"
    assert optimize(expectation + "?", flag) == ""
    assert "was not produced" in optimize(expectation + PROGRAM, flag, status=1)
    assert "unexpected error" in optimize("?", flag, status=1)
    assert optimize("?", flag + "=only-expected") == ""


def test_verbosity():
    flags = ["--pdev-print-sharding-rules", "--mlir-diagnostic-verbosity-level=warnings"]
    Path("p.mlir").write_text(PROGRAM + "func.func private @huge(tensor<i999>)")
    for count in 1, 2:
        printed = tool("pd-opt", "p.mlir", *flags[:count], "--pdev-verify-limits", status=1)
        assert ("remark:" in printed) == (count == 1)


def test_bytecode_and_round_trip():
    optimize(PROGRAM, "--verify-roundtrip", "--emit-bytecode", "--emit-bytecode-version=6", "-o=b")
    assert Path("b").read_bytes().startswith(b"ML\xefR\x0d")
    assert tool("pd-opt", "b") == tool("pd-opt", "p.mlir")
    assert "needs --emit-bytecode" in optimize(PROGRAM, "--emit-bytecode-version=1", status=1)


def test_round_trip_of_an_op_whose_syntax_omits_its_region():
    stored = Path(__file__).parents[1] / "Releases/Inputs/0.1/step.mlirbc"
    assert "linalg.reduce { arith.addf }" in tool("pd-opt", stored, "--verify-roundtrip")


def test_reproducers():
    optimize(PROGRAM, "--cse", "--mlir-generate-reproducer=r.mlir")
    Path("r.mlir").write_text(PROGRAM + "{-#" + Path("r.mlir").read_text().split("{-#")[1])
    assert "math.sin" in tool("pd-opt", "r.mlir")
    assert "math.sin" not in tool("pd-opt", "r.mlir", "--run-reproducer")


def test_what_is_parsed():
    assert "module" not in optimize(PROGRAM, "--no-implicit-module")
    assert "return" in optimize("func.return", "--mlir-very-unsafe-disable-verifier-on-parsing")
    op = '"toy.op"() : () -> ()'
    assert "unregistered dialect" in optimize(op, status=1)
    assert op in optimize(op, "--allow-unregistered-dialect")
    Path("toy.mlir").write_text("irdl.dialect @toy { irdl.operation @op {} }")
    assert op in optimize(op, "--irdl-file=toy.mlir")


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("--mlir-timing", "Parser"),
        ("--mlir-print-ir-before-all", "IR Dump Before CSE"),
        ("--dump-pass-pipeline", "builtin.module("),
        ("--log-actions-to=-", "pass-execution"),
    ],
)
def test_watching_the_passes(flag, expected):
    Path("p.mlir").write_text(PROGRAM)
    assert expected in tool("sh", "-c", f"pd-opt p.mlir --cse {flag} 2>&1")
