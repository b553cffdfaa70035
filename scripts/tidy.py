#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs clang-tidy on a build's sources, skipping those that passed as they are."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"


def get_flags(entry: dict[str, str]) -> list[str]:
    """The compiler's flags, without its output or the precompiled header."""
    command = re.sub(r"-Xclang -include(-pch)? -Xclang \S+|-o \S+ -c .*", "", entry["command"])
    return shlex.split(command)[1:]


@cache
def hash_file(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def get_key(source: str, flags: list[str], version: bytes) -> str:
    compiler = "clang-22" if source.endswith(".c") else "clang++-22"
    rule = subprocess.check_output([compiler, *flags, "-M", source], text=True)
    key = hashlib.sha256(version + repr(flags).encode())
    for path in [str(ROOT / ".clang-tidy"), *shlex.split(rule.replace("\\\n", ""))[1:]]:
        key.update(hash_file(path))
    return key.hexdigest()


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    passed = build / "tidy-passed"
    passed.mkdir(exist_ok=True)
    version = subprocess.check_output([TIDY, "--version"])

    def check(entry: dict[str, str]) -> bool:
        source, flags = entry["file"], get_flags(entry)
        stamp = passed / get_key(source, flags, version)
        if stamp.exists():
            return True
        done = subprocess.run([TIDY, "--quiet", source, "--", *flags], capture_output=True)
        if done.returncode == 0:
            stamp.touch()
        else:
            print((done.stdout + done.stderr).decode(errors="replace"), flush=True)
        return done.returncode == 0

    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if not Path(entry["file"]).is_relative_to(build)]
    # pip configures the Python module apart from the rest.
    module = json.loads((build / "python/compile_commands.json").read_text())
    entries += [entry for entry in module if Path(entry["file"]).is_relative_to(ROOT / "python")]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(check, entries)).count(False)
    print(f"clang-tidy: {len(entries) - failures} files passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
