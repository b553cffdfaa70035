# RUN: %pytest %s
"""The commands in the docs work and print what the pages say, and the links lead somewhere."""

import os
import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from clustertest import get_settings
from pdtest import tool

ROOT = Path(__file__).parents[2]
BUILD = Path(shutil.which("pd-run")).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A program, which the next command names; then that command and its output.
STEP = re.compile(r"(?:```mlir\n([^`]*)```\n\n)?    \$ ((?:.*\\\n)*.*)\n((?:    [^$\n].*\n)*)")


@pytest.mark.parametrize("page", [p for p in PAGES if "    $ " in p.read_text()], ids=str)
def test_commands(page, tmp_path):
    text = page.read_text()
    steps = STEP.findall(text)
    assert len(steps) == text.count("    $ ")
    assert sum(bool(source) for source, *_ in steps) == text.count("```mlir")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "build").symlink_to(BUILD)
    variables = os.environ | {f"OMPI_MCA_{name}": x for name, x in get_settings("tcp").items()}
    variables |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    variables |= {"OMPI_MCA_rmaps_base_oversubscribe": "1"}

    folder = tmp_path
    for source, command, output in steps:
        program, *words = command.replace("python3", sys.executable).split(" ")
        if program == "cd":
            folder /= words[0]
            continue
        if not shutil.which(program):
            pytest.skip(f"there is no {program}")
        if program == "pd-compile" and "FLOP" in output:
            words.append("--target-cpu=x86-64-v4")  # A kernel's scratch memory depends on it.
        if source:
            (folder / words[0]).write_text(source)
        printed = tool("sh", "-c", " ".join([program, *words]), cwd=folder, env=variables)
        assert not output or textwrap.dedent(printed) == textwrap.dedent(output), command


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
