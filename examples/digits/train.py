#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Trains a Keras model on scikit-learn's digits, data parallel, beside plain TensorFlow.

pip install tensorflow scikit-learn tqdm
"""

import argparse
import tempfile
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import pdev
import tensorflow as tf
from sklearn.datasets import load_digits
from tqdm import tqdm

BATCH, HELD_OUT = 64, 297


def make_model() -> tuple[Any, Callable[[Any, Any], Any]]:
    """A model, always with the same weights, and its training step for one device."""
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(64, "tanh"), keras.layers.Dense(10)]
    model = keras.Sequential([keras.Input((64,)), *layers])
    optimizer = keras.optimizers.Adam(0.01)
    get_loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    def train_step(images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = get_loss(labels, model(images, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    return model, train_step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=2)
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()

    digits = load_digits()
    images, labels = (digits.data / 16).astype(np.float32), digits.target.astype(np.int32)
    batches = np.random.default_rng(0).integers(HELD_OUT, len(images), (options.steps, BATCH))

    model, train_step = make_model()
    mesh = pdev.Mesh(data=options.devices)
    train = mesh.shard(train_step, layouts={0: ("data", None), 1: ("data",)})
    losses = []
    for rows in (progress := tqdm(batches, unit="step")):
        losses.append(float(train(images[rows], labels[rows])))
        progress.set_postfix(loss=f"{losses[-1]:.4f}", refresh=False)

    with tempfile.TemporaryDirectory() as folder:
        model.save(f"{folder}/digits.keras")
        saved = keras.models.load_model(f"{folder}/digits.keras")
    accuracy = np.mean(np.argmax(saved(images[:HELD_OUT]), 1) == labels[:HELD_OUT])
    print(f"loss {losses[0]:.4f} -> {losses[-1]:.4f}, the saved model's accuracy {accuracy:.1%}")

    plain = tf.function(make_model()[1])
    expected = [float(plain(images[rows], labels[rows])) for rows in batches]
    np.testing.assert_allclose(losses, expected, rtol=1e-4)
    worst = np.abs(np.divide(losses, expected) - 1).max()
    print(f"{len(losses)} losses are within {worst:.0e} of TensorFlow's")


if __name__ == "__main__":
    main()
