#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times what it costs to keep variables current, and steps whole."""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pdev
import tensorflow as tf
import tf_models
from product import SHARDED, plan, stage
from turns import get_time, report, take_turns
from workloads import WORKLOADS, make_inputs

WRITE_BACK_TARGET, UNCHANGED_TARGET_US, COMMIT_TARGET = 1.10, 5, 1.02
LAYERS, WIDTH, HEADS, BATCH, LENGTH = 6, 768, 12, 4, 128


def make_transformer() -> Any:
    layers = keras.layers
    x = inputs = keras.Input((LENGTH, WIDTH))
    for _ in range(LAYERS):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(HEADS, WIDTH // HEADS)(x, x))
        wide = layers.Dense(4 * WIDTH, "gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(WIDTH)(wide))
    return keras.Model(inputs, x)


def get_tensor_parallel_layouts(model: Any) -> list[tuple[Any, tuple[str | None, ...]]]:
    """Splits each kernel by its heads, or along its wide side."""
    return [
        (kernel, tuple("x" if size in (HEADS, 4 * WIDTH) else None for size in kernel.shape))
        for kernel in model.weights
        if kernel.name == "kernel"
    ]


def time_write_back(is_split: bool) -> bool:
    model, optimizer = make_transformer(), keras.optimizers.Adam(1e-5)

    def step(x: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x) - x) ** 2)
        optimizer.apply(tape.gradient(loss, model.weights), model.weights)
        return loss

    layouts = get_tensor_parallel_layouts(model) if is_split else [(0, ("x",))]
    train = pdev.Mesh(x=2).shard(step, layouts)
    x = np.random.default_rng(0).normal(size=(BATCH, LENGTH, WIDTH)).astype(np.float32)
    train(x)

    def time_in(scope: Callable[[], Any]) -> Callable[[], float]:
        def timer() -> float:
            with scope():
                return get_time(lambda: train(x))

        return timer

    rounds = 21
    ours, kept = take_turns(
        [time_in(contextlib.nullcontext), time_in(pdev.keep_on_devices)], rounds
    )
    assert int(optimizer.iterations) == 1 + 2 * rounds
    name = f"Adam step with {'split' if is_split else 'whole'} weights, against keep_on_devices"
    return report(name, ours, kept, WRITE_BACK_TARGET)


def time_unchanged() -> bool:
    count = 200
    values = [tf.fill([16], float(i)) for i in range(count)]
    mesh = pdev.Mesh(x=2)

    def make_timer(inputs: list[Any]) -> Callable[[], float]:
        total = mesh.shard(lambda: tf.add_n(inputs))
        assert np.asarray(total())[0] == sum(range(count))

        def call() -> None:
            tf.raw_ops.NoOp()  # If TensorFlow has run nothing, no variable is looked at.
            total()

        return lambda: get_time(call, 20)

    timers = [make_timer(list(map(tf.Variable, values))), make_timer(values)]
    variables, constants = take_turns(timers, 101)
    each = statistics.median(np.subtract(variables, constants)) / count * 1e6
    whole = statistics.median(variables) / count * 1e6
    print(
        f"an unchanged variable: {each:.1f} us more than a constant "
        f"(target {UNCHANGED_TARGET_US}), and {whole:.1f} us with its share of the call"
    )
    return bool(each <= UNCHANGED_TARGET_US)


def time_commit(baseline: str) -> bool:
    workload = WORKLOADS["mlp_train"]
    inputs = make_inputs(workload)
    weights = list(map(tf.Variable, inputs[: workload.updated]))

    def step(x: Any, labels: Any) -> Any:
        *updated, loss = tf_models.mlp_train(*[w.read_value() for w in weights], x, labels)
        for weight, value in zip(weights, updated, strict=True):
            weight.assign(value)
        return loss

    # Captured variables are the last arguments.
    order = [*range(workload.updated, len(inputs)), *range(workload.updated)]
    moved = replace(workload, args=tuple(workload.args[k] for k in order))
    concrete = tf.function(step, autograph=False).get_concrete_function(*inputs[workload.updated :])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "step.mlir").write_text(tf.mlir.experimental.convert_function(concrete))
        flags = [*plan(SHARDED, moved), *stage(moved, [inputs[k] for k in order], Path(folder))]

        def time_tool(tool: str) -> Callable[[], float]:
            command = [tool, "step.mlir", *flags, "--output-dir=out", "--benchmark=20"]
            return (
                lambda: json.loads(subprocess.check_output(command, cwd=folder))["median_us"] / 1e6
            )

        ours, theirs = take_turns([time_tool("pd-run"), time_tool(baseline)], 41)
    return report("mlp_train in place, against no commit", ours, theirs, COMMIT_TARGET)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--baseline", type=Path, help="the pd-run of release 0.1, whose steps have no commit point"
    )
    baseline = parser.parse_args().baseline
    met = [time_unchanged(), time_write_back(is_split=False), time_write_back(is_split=True)]
    if baseline:
        met.append(time_commit(str(baseline.absolute())))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
