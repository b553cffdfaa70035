#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs the fuzzers of a build, from seeds that the tests supply."""

import argparse
import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
NAMES = [
    "/job:worker/replica:0/task:1/device:CPU:0",
    "/physical_device:gpu:*",
    "/cpu:1",
    "chief=1, worker=2",
    '{"cluster": {"worker": ["a:1", "b:1"]}, "task": {"type": "worker", "index": 1}}',
]
LAYOUTS = [
    "data=2, model=3",
    "0=data+model,_",
    "4G",
    "8x?xbf16",
    "--mesh=x=2\n--shard\n0=x,_\n--shard=auto\n--memory-limit=1M\n--devices=CPU:0,GPU:1",
    "--replicate\n--function=main\n--target-cpu=x86-64\n--device-type=T\n--gpu-arch=sm_90",
]


def get_arrays() -> list[bytes]:
    arrays = [np.eye(2, 3, dtype=">f4").T, np.array(True), np.zeros((0, 2), "u1"), np.arange(70)]
    files = [io.BytesIO() for _ in range(len(arrays) + 2)]
    for index, array in enumerate(arrays):
        version = (index % 3 + 1, 0)
        np.lib.format.write_array(files[index], array, version)  # type: ignore[no-untyped-call]
    np.savez(files[-2], *arrays)
    np.savez_compressed(files[-1], *arrays)
    saved = [path.read_bytes() for path in ROOT.glob("test/Releases/Inputs/*/*.npz")]
    return [file.getvalue() for file in files] + saved


def get_programs() -> list[bytes]:
    paths = sorted([*ROOT.glob("test/**/*.mlir"), *ROOT.glob("examples/**/*.mlir")])
    texts = [part for path in paths for part in path.read_bytes().split(b"// -----")]
    return texts + [path.read_bytes() for path in sorted(ROOT.glob("test/Import/**/*.mlirbc"))]


# For each target, its seeds and the runs of a quick test.
TARGETS: dict[str, tuple[Callable[[], list[bytes]], int]] = {
    "programs": (get_programs, 5_000),
    "arrays": (get_arrays, 100_000),
    "layouts": (lambda: [text.encode() for text in LAYOUTS], 50_000),
    "names": (lambda: [text.encode() for text in NAMES], 100_000),
    "pdx": (
        lambda: [path.read_bytes() for path in ROOT.glob("test/Releases/Inputs/*/*.pdx")],
        20_000,
    ),
}


def run(build: Path, name: str, corpora: Path, seconds: int | None) -> bool:
    get_seeds, runs = TARGETS[name]
    corpus = corpora / name
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(get_seeds()):
        (corpus / f"seed-{index}").write_bytes(seed)
    flags = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={runs}"]
    flags += ["-timeout=20", "-max_len=32768", f"-artifact_prefix={build}/{name}-"]
    done = subprocess.run([build / f"bin/fuzz-{name}", corpus, *flags], capture_output=True)
    lines = done.stderr.decode(errors="replace").splitlines()
    print(f"{name}:", "\n".join(lines[-80 if done.returncode else -1 :]), flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*", default=list(TARGETS))
    parser.add_argument("--seconds", type=int, help="for each, in place of a quick seeded run")
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores) as pool:
        # A long run goes on from what the last one found.
        corpora = options.build / "corpus" if options.seconds else Path(scratch)
        passed = pool.map(
            lambda x: run(options.build, x, corpora, options.seconds), options.targets
        )
        return 0 if all(list(passed)) else 1


if __name__ == "__main__":
    sys.exit(main())
