# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Whole models, which every system takes from Keras: their sizes, and what they must cost."""

import math
from dataclasses import dataclass
from typing import Literal

from workloads import WORKLOADS

Precision = Literal["float32", "bfloat16", "int8"]
BYTES = {"float32": 4, "bfloat16": 2, "int8": 1}

PROMPT_TOKENS, NEW_TOKENS = 8, 32


@dataclass(frozen=True)
class Model:
    name: str
    builder: str  # A function in keras_models.py.
    arguments: tuple[int | str, ...]
    flops: int
    weights: int
    precision: Precision = "float32"
    task: Literal["infer", "train", "generate"] = "infer"

    @property
    def min_bytes(self) -> int:
        """The weights, as often as they must pass. Adam reads and writes three times as much."""
        passes = {"infer": 1, "train": 8, "generate": NEW_TOKENS}[self.task]
        return passes * self.weights * BYTES[self.precision]


def _application(name: str, builder: str) -> Model:
    workload = WORKLOADS[name]
    weights = sum(math.prod(arg.shape) for arg in workload.args[1:])
    flops = workload.flops // workload.args[0].shape[0]
    return Model(f"{name}_b1", "application", (builder,), flops, weights)


def _encoder(name: str, *sizes: int, precision: Precision = "float32") -> Model:
    batch, length, width, depth, _ = sizes
    weights = 12 * width * width * depth
    flops = 2 * batch * length * (weights + 2 * length * width * depth)
    return Model(name, "encoder", sizes, flops, weights, precision)


def _training(name: str, *sizes: int) -> Model:
    forward = _encoder(name, *sizes)
    return Model(name, "encoder", sizes, 3 * forward.flops, forward.weights, task="train")


def _decoder(name: str, batch: int, precision: Precision = "float32") -> Model:
    sizes = _, _, width, depth, _, words = batch, 255, 768, 6, 12, 32000
    weights = width * (12 * width * depth + words)
    return Model(name, "decode_step", sizes, 2 * batch * weights, weights, precision)


def _lstm() -> Model:
    sizes = batch, length, width = 4, 100, 512
    weights = 2 * 8 * width * width
    return Model("lstm", "lstm", sizes, 2 * batch * length * weights, weights)


def _generation() -> Model:
    weights = 768 * (12 * 768 * 6 + 50257)
    flops = 2 * weights * NEW_TOKENS
    return Model("distilgpt2", "gpt2", ("distilbert/distilgpt2",), flops, weights, task="generate")


_BERT = 1, 128, 768, 6, 12
MODELS: dict[str, Model] = {
    model.name: model
    for model in (
        _application("resnet50", "ResNet50"),
        _application("mobilenet_v2", "MobileNetV2"),
        _encoder("bert_128", *_BERT),
        _encoder("attention_2048", 1, 2048, 256, 2, 4),
        _decoder("decode", 1),
        _decoder("decode_b8", 8),
        _lstm(),
        _encoder("bert_128_bf16", *_BERT, precision="bfloat16"),
        _decoder("decode_bf16", 1, "bfloat16"),
        _encoder("bert_128_int8", *_BERT, precision="int8"),
        _decoder("decode_int8", 1, "int8"),
        _training("bert_train", 4, *_BERT[1:]),
        _generation(),
    )
}
INFERENCE = [model.name for model in MODELS.values() if model.task == "infer"]
