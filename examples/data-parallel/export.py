#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Writes step.mlir, its inputs, and TensorFlow's results. Needs TensorFlow."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

DEVICES, ROWS, FEATURES, CLASSES = 2, 8, 4, 3
LEARNING_RATE = 0.5
HERE = Path(__file__).parent


def average(value: tf.Tensor, key: int) -> tf.Tensor:
    return tf.raw_ops.CollectiveReduceV2(
        input=value,
        group_size=DEVICES,
        group_key=1,
        instance_key=key,
        ordering_token=[],
        merge_op="Add",
        final_op="Div",
    )


def main() -> None:
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(6, "tanh"), keras.layers.Dense(CLASSES)]
    model = keras.Sequential([keras.Input((FEATURES,)), *layers])

    def get_gradients(x: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(x)))
        return loss, tape.gradient(loss, model.weights)

    def step(x: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """What each device runs on its own rows."""
        loss, gradients = get_gradients(x, labels)
        for key, (weight, gradient) in enumerate(zip(model.weights, gradients, strict=True), 1):
            weight.value.assign_sub(LEARNING_RATE * average(gradient, key))
        return average(loss, 0)

    x = np.random.default_rng(0).normal(size=(DEVICES, ROWS, FEATURES)).astype(np.float32)
    labels = x[..., :CLASSES].argmax(-1).astype(np.int32)
    function = tf.function(step).get_concrete_function(x[0], labels[0])
    (HERE / "step.mlir").write_text(tf.mlir.experimental.convert_function(function))
    for device in range(DEVICES):
        np.save(HERE / f"x{device}.npy", x[device])
        np.save(HERE / f"labels{device}.npy", labels[device])
    for name, weight in zip(["w1", "b1", "w2", "b2"], model.weights, strict=True):
        np.save(HERE / f"{name}.npy", weight.numpy())

    loss, gradients = get_gradients(x.reshape(-1, FEATURES), labels.reshape(-1))
    print(
        "On all rows at once: loss", loss.numpy(), "and b2", -LEARNING_RATE * gradients[3].numpy()
    )


if __name__ == "__main__":
    main()
