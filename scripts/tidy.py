#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs clang-tidy on a build's sources, skipping those that passed as they are.

Nearly all of its time goes into headers, precompiled or not. So the sources of a folder are joined
and checked as one. Those that fail are checked again alone, since they may only clash with another.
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


def get_flags(entry: dict[str, str]) -> Flags:
    """The compiler's flags, without its output or the precompiled header."""
    command = re.sub(r"-Xclang -include(-pch)? -Xclang \S+|-o \S+ -c .*", "", entry["command"])
    return (*shlex.split(command)[1:], "-iquote", str(Path(entry["file"]).parent))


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


def run_tidy(source: Path, flags: Flags, passed: Path) -> str | None:
    """What clang-tidy printed, if it failed."""
    stamp = passed / get_key(source, flags)
    if stamp.exists():
        return None
    command = [TIDY, "--quiet", f"--config-file={CONFIG}", str(source), "--", *flags]
    done = subprocess.run([*command, "-ferror-limit=0"], capture_output=True)
    if done.returncode != 0:
        return (done.stdout + done.stderr).decode(errors="replace")
    stamp.touch()
    return None


def count_failures(sources: list[Path], flags: Flags, passed: Path) -> int:
    if len(sources) == 1:
        output = run_tidy(sources[0], flags, passed)
        if output is not None:
            print(output, flush=True)
        return int(output is not None)

    texts = {source: source.read_text() for source in sources}
    with tempfile.TemporaryDirectory() as scratch:
        joined = Path(scratch) / f"joined{sources[0].suffix}"
        joined.write_text("".join(texts.values()))
        output = run_tidy(joined, flags, passed)
    if output is None:
        return 0
    owners = [source for source, text in texts.items() for _ in range(text.count("\n"))]
    lines = re.findall(rf"{re.escape(str(joined))}:(\d+):\d+: error", output)
    # An error in a header has no owner.
    suspects = {owners[int(line) - 1] for line in lines} or set(sources)
    rest = [source for source in sources if source not in suspects]
    parts = [rest, *([source] for source in sorted(suspects))]
    failures = sum(count_failures(part, flags, passed) for part in parts if part)
    if not failures:
        clashes = re.findall(r"error: (.*) \[", output)
        print(f"note: {sources[0].parent} would be faster without", *clashes[:5], sep="\n  ")
    return failures


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    passed = build / "tidy-passed"
    passed.mkdir(exist_ok=True)

    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if not Path(entry["file"]).is_relative_to(build)]
    # pip configures the Python module apart from the rest.
    module = json.loads((build / "python/compile_commands.json").read_text())
    entries += [entry for entry in module if Path(entry["file"]).is_relative_to(ROOT / "python")]
    groups = defaultdict[tuple[Flags, bool], list[Path]](list)
    for entry in entries:
        source = Path(entry["file"])
        # LLVM and MLIR share names such as Value.
        groups[get_flags(entry), "using namespace llvm;" in source.read_text()].append(source)

    # The largest first, so that no core is left alone with one at the end.
    order = sorted(groups, key=lambda key: -len(groups[key]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = sum(pool.map(lambda key: count_failures(groups[key], key[0], passed), order))
    print(f"clang-tidy: {len(entries) - failures} files passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
