#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times Keras's `fit`, sequences of varying length, and gradients through long loops."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import bert
import keras
import numpy as np
import pdev
import tensorflow as tf
from keras import layers
from turns import get_time, report, take_turns

MIRRORED_TARGET, DYNAMIC_TARGET = 1 / 1.5, 1.25
RANDOM = np.random.default_rng(0)


def make_bert(width: int, depth: int) -> Any:
    config = {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": max(4, width // 64),
        "num_hidden_layers": depth,
        "vocab_size": 5000,
        "max_position_embeddings": 512,
        "layer_norm_eps": 1e-12,
    }
    return bert.build(config, classes=10)


def make_cnn() -> Any:
    x = inputs = keras.Input((28, 28, 1))
    for channels in 32, 64:
        x = layers.MaxPooling2D()(layers.Conv2D(channels, 3, activation="relu")(x))
    return keras.Model(inputs, layers.Dense(10)(layers.Dropout(0.5)(layers.Flatten()(x))))


def time_fit(name: str, make: Callable[[], Any], x: Any, batch_size: int, strategy: Any) -> bool:
    def make_compiled() -> Any:
        model, loss = make(), keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile("adam", loss, metrics=["accuracy"])
        return model

    models = [make_compiled(), make_compiled()]
    pdev.Mesh(data=2).distribute(models[0])
    with strategy.scope():
        models.append(make_compiled())
    labels = RANDOM.integers(10, size=len(x))
    epochs = [partial(model.fit, x, labels, batch_size, verbose=0) for model in models]
    for epoch in epochs:
        epoch()
    ours, plain, mirrored = take_turns([partial(get_time, epoch) for epoch in epochs], 5)
    is_fast = report(f"an epoch of the {name}, against Keras", ours, plain, 1)
    return report("  against MirroredStrategy", ours, mirrored, MIRRORED_TARGET) and is_fast


def time_fits() -> list[bool]:
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    images = RANDOM.random((4096, 28, 28, 1), np.float32)
    tokens = RANDOM.integers(5000, size=(1024, 64), dtype=np.int32)
    return [
        time_fit("CNN", make_cnn, images, 64, strategy),
        time_fit("transformer", partial(make_bert, 128, 2), tokens, 32, strategy),
    ]


def compare_calls(name: str, ours: Any, other: Any, x: Any, target: float, rounds: int) -> bool:
    for actual, expected in zip(*(tf.nest.flatten(f(x)) for f in (ours, other)), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3 * np.abs(expected).max())
    times = take_turns([partial(get_time, partial(f, x)) for f in (ours, other)], rounds)
    return report(name, times[0], times[1], target)


def time_lengths() -> list[bool]:
    model, mesh = make_bert(768, 12), pdev.Mesh(data=2)
    signature = [tf.TensorSpec([None, None], tf.int32)]
    dynamic = mesh.shard(tf.function(lambda x: model(x), input_signature=signature), {0: ("data",)})
    met = []
    for length in 19, 53, 128, 381:
        tokens = RANDOM.integers(5000, size=(2, length), dtype=np.int32)
        print(f"a first call on {length} tokens: {get_time(partial(dynamic, tokens)):.2f} s")
        static = mesh.shard(model, {0: ("data",)})
        name = "  later ones, against a static length"
        met.append(compare_calls(name, dynamic, static, tokens, DYNAMIC_TARGET, 11))
    return met


def grow(x: Any) -> Any:
    state, array = x[0], tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for step in tf.range(tf.shape(x)[0]):
        state = tf.tanh(state + x[step])
        array = array.write(step, state)
    return array.stack()


def time_loop(name: str, function: Callable[[Any], Any]) -> bool:
    def differentiate(x: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(function(tf.transpose(x, (1, 0, 2))) ** 2)
        return tape.gradient(loss, x)

    gradient = tf.function(differentiate)
    ours = pdev.Mesh(data=2).shard(gradient, {0: ("data",)})
    short, x = (RANDOM.random((8, steps, 32), np.float32) for steps in (100, 1000))
    ours(short)
    print(f"the gradient of {name}, 100 steps: {get_time(partial(ours, short), 9) * 1e3:.1f} ms")
    return compare_calls("  1,000 steps, against TensorFlow", ours, gradient, x, 1, 9)


def time_loops() -> list[bool]:
    lstm = layers.LSTM(32, return_sequences=True)
    lstm.build((8, None, 32))
    return [
        time_loop("an LSTM", lambda x: lstm(tf.transpose(x, (1, 0, 2)))),
        time_loop("scan", partial(tf.scan, lambda state, row: tf.tanh(state + row))),
        time_loop("map_fn", partial(tf.map_fn, lambda row: tf.sin(row) * row)),
        time_loop("a growing TensorArray", grow),
    ]


def main() -> int:
    parts = {"fit": time_fits, "lengths": time_lengths, "loops": time_loops}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    names = parser.parse_args().only
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    met = [is_met for name in names for is_met in parts[name]()]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
