"""Runs a program on the simulator, and tells what work that took."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

from pdtest import launch, load


def measure(source, *inputs, flags=("--devices=SIMGPU:0",), calls=1, declared_types=False):
    """The fields of --benchmark, `result` and `warnings`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        done = launch(folder, source, inputs, flags, declared_types, [f"--benchmark={calls}"])
        assert done.returncode == 0, done.stderr
        counts, result = json.loads(done.stdout.splitlines()[-1]), load(folder / "out", "result_0")
    return SimpleNamespace(**counts, result=result, warnings=done.stderr.splitlines())
