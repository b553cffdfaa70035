# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Starts the command-line tools that the package holds."""

import os
import sys
from pathlib import Path

from pdev import _native


def find_tool(name: str) -> str | None:
    """A package that was built without the compiler has only pd-run."""
    path = Path(_native.__file__).with_name("bin") / name
    return str(path) if path.exists() else None


def _start(name: str) -> None:
    path = find_tool(name)
    if path is None:
        sys.exit(f"{name}: error: this package was built without the compiler")
    os.execv(path, [path, *sys.argv[1:]])


def compile_main() -> None:
    _start("pd-compile")


def opt_main() -> None:
    _start("pd-opt")


def run_main() -> None:
    _start("pd-run")
