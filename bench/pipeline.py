#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Measures stages and microbatches on the Adam step of an 8-layer transformer."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from turns import get_time, report, take_turns

WIDTH, HEADS, DEPTH, VOCABULARY = 256, 4, 8, 1024
STAGES = ["--mesh=stage=2", "--pipeline=stage", "--batch=0,1"]
PIPELINE = [*STAGES, "--microbatches=8"]
DATA_PARALLEL = ["--mesh=data=2", "--shard=0=data,_", "--shard=1=data,_"]


def build_model(length: int) -> Any:
    tokens = keras.Input((length,), dtype="int32")
    x = layers.Embedding(VOCABULARY, WIDTH)(tokens)
    for _ in range(DEPTH):
        normal = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(HEADS, WIDTH // HEADS)(normal, normal)
        hidden = layers.Dense(4 * WIDTH, "gelu")(layers.LayerNormalization()(x))
        x += layers.Dense(WIDTH)(hidden)
    return keras.Model(tokens, layers.Dense(VOCABULARY)(layers.LayerNormalization()(x)))


class Step:
    """The program and its inputs, as files."""

    def __init__(self, folder: Path, rows: int, length: int) -> None:
        model, optimizer = build_model(length), keras.optimizers.Adam(1e-4)
        optimizer.build(model.trainable_variables)

        def step(tokens: Any, labels: Any) -> Any:
            with tf.GradientTape() as tape:
                losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(tokens))
                loss = tf.reduce_mean(losses)
            weights = model.trainable_variables
            optimizer.apply(tape.gradient(loss, weights), weights)
            return loss

        batch = np.random.default_rng(0).integers(VOCABULARY, size=(2, rows, length), dtype="i4")
        traced = tf.function(step).get_concrete_function(*batch)
        variables = {id(x.handle): x.numpy() for x in traced.variables}
        values = [*batch, *(variables[id(handle)] for handle in traced.captured_inputs)]
        self.folder, self.fixed_bytes = folder, sum(value.nbytes for value in values)
        self.types = [
            f"--input-type={''.join(f'{size}x' for size in x.shape)}{x.dtype.kind}{8 * x.itemsize}"
            for x in values
        ]
        folder.mkdir()
        (folder / "step.mlir").write_text(tf.mlir.experimental.convert_function(traced))
        np.savez(folder / "inputs.npz", *values)

    def compile(self, name: str, flags: Sequence[str]) -> Any:
        """Gives the report."""
        files = ["step.mlir", f"-o={name}.pdx", f"--report={name}.json"]
        subprocess.run(["pd-compile", *files, *self.types, *flags], cwd=self.folder, check=True)
        return json.loads((self.folder / f"{name}.json").read_text())

    def time(self, name: str, threads: int) -> float:
        command = ["pd-run", f"{name}.pdx", "--input=inputs.npz", f"--threads={threads}"]
        output = subprocess.check_output([*command, "--benchmark=3"], cwd=self.folder)
        return float(json.loads(output.splitlines()[-1])["median_us"]) / 1e6


def compare(name: str, ours: float, other: float, target: float) -> bool:
    print(f"{name}: {ours / 2**20:.2f} MiB against {other / 2**20:.2f} MiB, ", end="")
    print(f"{ours / other:.3f} (target {target:.3g})", flush=True)
    return ours <= target * other


def measure_speed_and_memory(step: Step) -> list[bool]:
    plans = {"one": [], "stages": PIPELINE, "data": DATA_PARALLEL, "turns": ["--microbatches=8"]}
    peaks = {name: max(step.compile(name, x)["peak_bytes_per_device"]) for name, x in plans.items()}
    timers = [partial(step.time, "stages", 2), partial(step.time, "one", 1)]
    # The gradients are no activations, but count against us.
    pieces, whole = (peaks[name] - step.fixed_bytes for name in ("turns", "one"))
    ours, other = take_turns(timers, 7)
    return [
        report("two stages against one core", ours, other, 1 / 1.6),
        compare("a stage's memory against data parallelism's", peaks["stages"], peaks["data"], 0.6),
        compare("activations and gradients in 8 microbatches", pieces, whole, 1 / 4),
    ]


def measure_growth(folder: Path) -> list[bool]:
    """The microbatches have one size, so that only their number differs."""
    steps = {count: Step(folder / str(count), rows=2 * count, length=128) for count in (256, 4)}
    timers = [
        partial(get_time, partial(step.compile, "step", [*STAGES, f"--microbatches={count}"]))
        for count, step in steps.items()
    ]
    ours, other = take_turns(timers, 5)
    met = report("compiling for 256 microbatches against 4", ours, other, 1.1)
    many, few = ((step.folder / "step.pdx").stat().st_size for step in steps.values())
    return [met, compare("their code", many, few, 1.1)]


def count_bytes(step: Step, flags: Sequence[str]) -> int:
    """What two ranks send each other in one more step, by Open MPI's own counters."""
    tasks = ",".join(f"/job:worker/task:{task}/device:CPU:0" for task in range(2))
    step.compile("ranks", [*flags, f"--devices={tasks}"])
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2"]
    for setting in "btl self,vader", "pml_monitoring_enable 1", "pml_monitoring_enable_output 1":
        command += ["--mca", *setting.split()]
    command += ["pd-run", "ranks.pdx", "--input=inputs.npz"]

    def count(steps: int) -> int:
        output = subprocess.check_output([*command, f"--steps={steps}"], cwd=step.folder, text=True)
        return sum(map(int, re.findall(r"^E\t\d\t\d\t(\d+) bytes", output, re.MULTILINE)))

    return count(2) - count(1)


def measure_traffic(step: Step) -> bool:
    ours, other = (count_bytes(step, flags) for flags in (PIPELINE, DATA_PARALLEL))
    return compare("bytes between two ranks, against data parallelism", ours, other, 0.1)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        met = measure_speed_and_memory(Step(Path(name, "large"), rows=32, length=128))
        met += measure_growth(Path(name))
        met.append(measure_traffic(Step(Path(name, "small"), rows=8, length=32)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
