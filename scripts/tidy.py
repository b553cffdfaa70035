#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs clang-tidy on a build's sources, skipping those that passed as they are.

Nearly all of its time goes into headers, precompiled or not. So the sources of a library are
checked as one. They are pasted and not included, since some checks see only the main file. If names
of different folders clash, each unit of the build is checked alone.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
TIDY = "clang-tidy-22"

Flags = tuple[str, ...]


def get_sources(entry: dict[str, str], build: Path) -> list[Path]:
    path = Path(entry["file"])
    if path.parent.name == "Unity":
        return [Path(name) for name in re.findall(r'#include "(.*)"', path.read_text())]
    return [] if path.is_relative_to(build) else [path]


def get_flags(entry: dict[str, str]) -> Flags:
    """The compiler's flags, without its output or the precompiled header."""
    # The Python module may have been built by GCC.
    command = re.sub(
        r"-Wno-subobject-linkage|-Xclang -include(-pch)? -Xclang \S+|-o \S+ -c .*",
        "",
        entry["command"],
    )
    return tuple(shlex.split(command)[1:])


@cache
def hash_file(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def get_key(source: Path, flags: Flags) -> str:
    compiler = "clang-22" if source.suffix == ".c" else "clang++-22"
    rule = subprocess.check_output([compiler, *flags, "-w", "-M", source], text=True)
    key = hashlib.sha256(subprocess.check_output([TIDY, "--version"]) + repr(flags).encode())
    for path in [str(CONFIG), *shlex.split(rule.replace("\\\n", ""))[1:]]:
        key.update(hash_file(path))
    return key.hexdigest()


def check(units: list[list[Path]], own_flags: Flags, passed: Path) -> bool:
    sources = [source for unit in units for source in unit]
    texts = {source: source.read_text() for source in sources}
    flags = (*own_flags, *(f"-iquote{folder}" for folder in sorted({x.parent for x in sources})))
    with tempfile.TemporaryDirectory() as scratch:
        joined = Path(scratch) / f"joined{sources[0].suffix}"
        joined.write_text("".join(texts.values()))
        stamp = passed / get_key(joined, flags)
        if stamp.exists():
            return True
        command = [TIDY, "--quiet", f"--config-file={CONFIG}", str(joined), "--", *flags]
        done = subprocess.run([*command, "-ferror-limit=0"], capture_output=True)
    if done.returncode == 0:
        stamp.touch()
        return True
    output = (done.stdout + done.stderr).decode(errors="replace")
    if len(units) > 1 and (clashes := re.findall(r"error: (.*) \[clang-diagnostic-error", output)):
        print(f"note: {sources[0].parent} would be faster without", *clashes[:5], sep="\n  ")
        return [check([unit], own_flags, passed) for unit in units].count(False) == 0
    places = [
        f"{source}:{line + 1}" for source, text in texts.items() for line in range(text.count("\n"))
    ]
    pattern = rf"{re.escape(str(joined))}:(\d+)"
    print(re.sub(pattern, lambda found: places[int(found[1]) - 1], output), flush=True)
    return False


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    passed = build / "tidy-passed"
    passed.mkdir(exist_ok=True)

    groups = defaultdict[tuple[Flags, str], list[list[Path]]](list)
    # pip configures the Python module apart from the rest.
    for folder, root in (build, ROOT), (build / "python", ROOT / "python"):
        for entry in json.loads((folder / "compile_commands.json").read_text()):
            sources = get_sources(entry, build)
            if sources and sources[0].is_relative_to(root):
                # LLVM and MLIR share names such as Value.
                is_on_llvm = any("using namespace llvm;" in x.read_text() for x in sources)
                folders = sources[0].relative_to(ROOT).parts
                # Programs each have a main, and devices the same names for their functions.
                is_alone = folders[0] != "lib" or "Devices" in folders
                group = entry["file"] if is_alone else str(is_on_llvm)
                groups[get_flags(entry), group].append(sources)

    # The largest first, so that no core is left alone with one at the end.
    order = sorted(groups, key=lambda key: -sum(map(len, groups[key])))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(lambda key: check(groups[key], key[0], passed), order)).count(
            False
        )
    print(f"clang-tidy: {len(groups) - failures} units passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
