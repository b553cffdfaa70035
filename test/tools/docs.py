# RUN: %pytest %s
"""The examples in the docs print what the pages say."""

import re
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/programs.md").read_text()
SHARDING = (ROOT / "docs/sharding.md").read_text()
REPORTS = re.findall(r"    \$ (.*)\n((?:    .*\n)+)", SHARDING)
EXAMPLES = re.findall(r"```mlir\n(.*?)```\n\n    \$ ([^\n]*)\n(.*?)\n\n", PAGE, re.DOTALL)


def test_every_example_is_found():
    assert len(EXAMPLES) == PAGE.count("```mlir") and len(REPORTS) == SHARDING.count("$ ")


@pytest.mark.parametrize("source, command, output", EXAMPLES, ids=lambda text: text[:12])
def test_example(source, command, output, tmp_path):
    (tmp_path / command.split()[1]).write_text(source)
    printed = subprocess.check_output(command.split(), cwd=tmp_path, text=True)
    assert printed.splitlines() == [line.strip() for line in output.splitlines()]


@pytest.mark.parametrize("command, output", REPORTS, ids=range(len(REPORTS)))
def test_report(command, output):
    printed = subprocess.check_output(command.split(), cwd=ROOT / "examples/sharding", text=True)
    assert printed == textwrap.dedent(output)
