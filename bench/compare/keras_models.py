# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Builds the models in Keras's ops, with the same values on every back end."""

import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops
from models import Model, Precision
from workloads import Array

Tensor = Any


def _attend(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    def split(x: Tensor) -> Tensor:
        return ops.transpose(ops.reshape(x, (x.shape[0], x.shape[1], heads, -1)), (0, 2, 1, 3))

    scores = ops.matmul(split(q), ops.transpose(split(k), (0, 1, 3, 2)))
    weights = ops.softmax(scores * (q.shape[-1] // heads) ** -0.5)
    return ops.reshape(ops.transpose(ops.matmul(weights, split(v)), (0, 2, 1, 3)), q.shape)


def _block(x: Tensor, heads: int, cache: list[Tensor] | None = None) -> Tensor:
    """`cache` is the keys and the values of earlier tokens."""
    width = x.shape[-1]
    normed = layers.LayerNormalization()(x)
    q, k, v = (layers.Dense(width)(normed) for _ in range(3))
    if cache:
        k, v = (layers.Concatenate(axis=1)([*pair]) for pair in zip(cache, (k, v), strict=True))
    x = x + layers.Dense(width)(_attend(q, k, v, heads))
    hidden = layers.Dense(4 * width)(layers.LayerNormalization()(x))
    return x + layers.Dense(width)(ops.gelu(hidden, approximate=True))


def encoder(batch: int, length: int, width: int, depth: int, heads: int) -> Any:
    tokens = keras.Input(batch_shape=(batch, length, width))
    x = layers.Identity()(tokens)  # It casts to the model's precision.
    for _ in range(depth):
        x = _block(x, heads)
    return keras.Model([tokens], x)


def decode_step(batch: int, past: int, width: int, depth: int, heads: int, words: int) -> Any:
    """The logits of one new token. All blocks read one cache, to keep the inputs few."""
    token = keras.Input(batch_shape=(batch, 1, width))
    cache = [keras.Input(batch_shape=(batch, past, width)) for _ in range(2)]
    x = layers.Identity()(token)
    for _ in range(depth):
        x = _block(x, heads, cache)
    return keras.Model([token, *cache], layers.Dense(words)(layers.LayerNormalization()(x)))


def application(name: str) -> Any:
    images = keras.Input(batch_shape=(1, 224, 224, 3))
    builder = getattr(keras.applications, name)
    return builder(weights=None, input_tensor=images, classifier_activation=None)


def lstm(batch: int, length: int, width: int) -> Any:
    x = steps = keras.Input(batch_shape=(batch, length, width))
    for _ in range(2):
        x = layers.LSTM(width, return_sequences=True)(x)
    return keras.Model([steps], x)


def gpt2(name: str) -> Any:
    sys.path.append(str(Path(__file__).parents[2] / "examples/generation"))
    from gpt2 import GPT2, find_files

    return GPT2.load(find_files(name))


def build(workload: Model, precision: Precision) -> tuple[Any, list[Array]]:
    """The model, and unless it is pretrained its inputs."""
    keras.config.set_dtype_policy("bfloat16" if precision == "bfloat16" else "float32")
    model, random = globals()[workload.builder](*workload.arguments), np.random.default_rng(0)
    if workload.task == "generate":
        return model, []
    for weight in model.weights:
        if len(weight.shape) > 1:
            is_depthwise = "depthwise" in weight.path
            fan_in = np.prod(weight.shape[:2] if is_depthwise else weight.shape[:-1])
            weight.assign(random.standard_normal(weight.shape, np.float32) / fan_in**0.5)
    if precision == "int8":
        model.quantize("int8")
    return model, [random.standard_normal(x.shape, np.float32) for x in model.inputs]
