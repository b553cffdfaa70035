# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""GPT-2 with a key-value cache, in Keras's ops."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

Tensor = Any


def find_files(name: str) -> Path:
    """`name` is a folder, or a model on the Hugging Face Hub."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "tokenizer.json"]
    return Path(snapshot_download(name, allow_patterns=files))


@contextmanager
def scope(layer: str) -> Iterator[None]:
    """Gives variables and ops a layer's path, by which layouts and the report know them."""
    with ExitStack() as stack:
        for part in layer.replace("h.", "block").split("."):
            stack.enter_context(keras.name_scope(part))
        yield


class GPT2(keras.layers.Layer):  # type: ignore[misc]
    """Takes `[tokens, positions, *caches]`, and gives `[logits of the next token, *caches]`.

    Each block has a cache of keys and one of values, with a row for each position.
    """

    def __init__(self, arrays: Mapping[str, Any], heads: int, depth: int) -> None:
        super().__init__()
        self.heads, self.depth = heads, depth
        self.parameters = {}
        for name, array in arrays.items():
            layer, _, own = name.rpartition(".")
            with scope(layer):
                self.parameters[name] = keras.Variable(array, name=own)
        self.built = True

    @classmethod
    def load(cls, folder: Path) -> "GPT2":
        from safetensors.numpy import load_file

        config = json.loads((folder / "config.json").read_text())
        arrays = {
            name.removeprefix("transformer."): array
            for name, array in load_file(folder / "model.safetensors").items()
            if not name.endswith(".attn.bias")  # A stored causal mask.
        }
        return cls(arrays, config["n_head"], config["n_layer"])

    def make_caches(self, length: int) -> list[Any]:
        shape = length, self.heads, self.parameters["wte.weight"].shape[1] // self.heads
        return [np.zeros(shape, np.float32) for _ in range(2 * self.depth)]

    def _dense(self, name: str, x: Tensor) -> Tensor:
        with scope(name):
            return (
                ops.matmul(x, self.parameters[f"{name}.weight"]) + self.parameters[f"{name}.bias"]
            )

    def _normalize(self, name: str, x: Tensor) -> Tensor:
        with scope(name):
            centred = x - ops.mean(x, -1, keepdims=True)
            x = centred * ops.rsqrt(ops.mean(centred * centred, -1, keepdims=True) + 1e-5)
            return x * self.parameters[f"{name}.weight"] + self.parameters[f"{name}.bias"]

    def call(self, inputs: list[Tensor]) -> list[Tensor]:
        tokens, positions, *caches = inputs
        words = self.parameters["wte.weight"]
        x = ops.take(words, tokens, 0) + ops.take(self.parameters["wpe.weight"], positions, 0)
        is_visible = ops.arange(caches[0].shape[0])[None, :] <= positions[:, None]
        for block in range(self.depth):
            name, own = f"h.{block}", slice(2 * block, 2 * block + 2)
            mixed = self._dense(f"{name}.attn.c_attn", self._normalize(f"{name}.ln_1", x))
            queries, *new = (
                ops.reshape(part, (x.shape[0], self.heads, -1)) for part in ops.split(mixed, 3, -1)
            )
            keys, values = caches[own] = [
                ops.scatter_update(cache, positions[:, None], rows)
                for cache, rows in zip(caches[own], new, strict=True)
            ]
            scores = ops.einsum("qhd,khd->hqk", queries, keys) * queries.shape[-1] ** -0.5
            weights = ops.softmax(ops.where(is_visible, scores, -1e30))
            attended = ops.reshape(ops.einsum("hqk,khd->qhd", weights, values), x.shape)
            x += self._dense(f"{name}.attn.c_proj", attended)
            hidden = self._dense(f"{name}.mlp.c_fc", self._normalize(f"{name}.ln_2", x))
            x += self._dense(f"{name}.mlp.c_proj", ops.gelu(hidden, approximate=True))
        logits = ops.matmul(self._normalize("ln_f", x[-1:]), ops.transpose(words))
        return [logits, *caches]
