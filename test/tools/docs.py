# RUN: %pytest %s
"""The examples in docs/programs.md print what the page says."""

import re
import subprocess
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/programs.md").read_text()
EXAMPLES = re.findall(r"```mlir\n(.*?)```\n\n    \$ ([^\n]*)\n(.*?)\n\n", PAGE, re.DOTALL)


def test_every_example_is_found():
    assert len(EXAMPLES) == PAGE.count("```mlir")


@pytest.mark.parametrize("source, command, output", EXAMPLES, ids=lambda text: text[:12])
def test_example(source, command, output, tmp_path):
    (tmp_path / command.split()[1]).write_text(source)
    printed = subprocess.check_output(command.split(), cwd=tmp_path, text=True)
    assert printed.splitlines() == [line.strip() for line in output.splitlines()]
