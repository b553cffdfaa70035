# RUN: %pytest %s
"""Every pass has a test that names it, and an example in its description that is true."""

import platform
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from pdtest import tool

ROOT = Path(__file__).parents[2]
PASSES = re.findall(r"^--pdev-[\w-]+", tool("pd-opt", "--show-passes"), re.M)
DEFINITIONS = "".join(path.read_text() for path in ROOT.glob("include/**/Passes.td"))
# Flags, of which the last is the pass, and a program; then what pd-opt prints.
EXAMPLE = re.compile(r"// Before (--.*)\n([^`]*)```\s+```(mlir\s+// After|text)\n([^`]*)```")
EXAMPLES = EXAMPLE.findall(DEFINITIONS)


def test_every_pass_is_named_by_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("test/**/*.mlir"))
    # Without the brackets, lit would run this line.
    commands = " ".join(re.findall(r"^// RUN[:].*", tests, re.M))
    assert PASSES and set(PASSES) - set(re.findall(r"--[\w-]+", commands)) == set()


def test_every_pass_has_an_example():
    assert set(PASSES) == {re.findall(r"--pdev[\w-]+", flags)[-1] for flags, *_ in EXAMPLES}


def to_pattern(excerpt, program):
    """An excerpt may use the program's aliases, rename values, and leave text out as `...`."""
    aliases = dict(re.findall(r"^ *([!#]\w+) = (.*)", program, re.M))
    excerpt = re.sub(r"[!#][\w.]+", lambda name: aliases.get(name[0], name[0]), excerpt)
    parts, named = [], set()
    for token in re.findall(r"\.\.\.|%?\w+|\S", excerpt):
        if token == "...":
            parts.append(".*?")
        elif token.startswith("%"):
            parts.append(rf"(?P={token[1:]})\b" if token in named else rf"(?P<{token[1:]}>%\w+)\b")
            named.add(token)
        else:
            parts.append(re.escape(token))
    return " ?".join(parts)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[0])
def test_example(example):
    flag, program, kind, excerpt = example
    if "x86-64" in flag and platform.machine() != "x86_64":
        pytest.skip("it is for x86-64")
    command = ["pd-opt", "--mlir-print-local-scope", *shlex.split(flag)]
    done = subprocess.run(command, input=program, text=True, capture_output=True, check=False)
    assert done.returncode == ("error:" in excerpt), done.stderr
    printed = done.stderr if kind == "text" else done.stdout
    assert re.search(to_pattern(excerpt, program), " ".join(printed.split())), printed
