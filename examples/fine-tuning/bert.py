# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""A BERT encoder in Keras's own layers, with a classifier on the mean of its tokens."""

import json
from pathlib import Path
from typing import Any

import keras
from keras import layers, ops


def build(config: dict[str, Any], classes: int) -> Any:
    """It takes token ids of any length, where 0 is padding. `config` is Hugging Face's."""
    width, heads = config["hidden_size"], config["num_attention_heads"]

    def normalize(name: str, x: Any) -> Any:
        return layers.LayerNormalization(epsilon=config["layer_norm_eps"], name=name)(x)

    tokens = keras.Input((None,), dtype="int32", name="tokens")
    is_token = ops.not_equal(tokens, 0)
    positions = ops.cumsum(ops.ones_like(tokens), axis=1) - 1
    x = layers.Embedding(config["vocab_size"], width, name="words")(tokens)
    x += layers.Embedding(config["max_position_embeddings"], width, name="positions")(positions)
    x = normalize("embedding_norm", x)
    for block in range(config["num_hidden_layers"]):
        attention = layers.MultiHeadAttention(heads, width // heads, name=f"block{block}_attention")
        x += attention(x, x, attention_mask=ops.expand_dims(is_token, 1))
        x = normalize(f"block{block}_attention_norm", x)
        hidden = layers.Dense(config["intermediate_size"], "gelu", name=f"block{block}_up")(x)
        x += layers.Dense(width, name=f"block{block}_down")(hidden)
        x = normalize(f"block{block}_norm", x)
    mean = layers.GlobalAveragePooling1D(name="mean")(x, mask=is_token)
    return keras.Model(tokens, layers.Dense(classes, name="classifier")(mean), name="bert")


def load(folder: Path, classes: int) -> Any:
    """With the pretrained weights, and a new classifier."""
    from safetensors.numpy import load_file

    config = json.loads((folder / "config.json").read_text())
    model = build(config, classes)
    arrays = {
        name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias"): array
        for name, array in load_file(folder / "model.safetensors").items()
    }

    def assign(layer: str, *sources: str) -> None:
        # PyTorch keeps a dense layer's matrix transposed.
        values = [arrays[f"{name}.{part}"].T for name in sources for part in ("weight", "bias")]
        for weight, value in zip(model.get_layer(layer).weights, values, strict=True):
            weight.assign(value.reshape(weight.shape))

    model.get_layer("words").set_weights([arrays["embeddings.word_embeddings.weight"]])
    # Every text is of the first type, so that embedding can go with the positions.
    first_type = arrays["embeddings.token_type_embeddings.weight"][0]
    positions = arrays["embeddings.position_embeddings.weight"] + first_type
    model.get_layer("positions").set_weights([positions])
    assign("embedding_norm", "embeddings.LayerNorm")
    for block in range(config["num_hidden_layers"]):
        own, theirs = f"block{block}", f"encoder.layer.{block}"
        inputs = [f"{theirs}.attention.self.{name}" for name in ("query", "key", "value")]
        assign(f"{own}_attention", *inputs, f"{theirs}.attention.output.dense")
        assign(f"{own}_attention_norm", f"{theirs}.attention.output.LayerNorm")
        assign(f"{own}_up", f"{theirs}.intermediate.dense")
        assign(f"{own}_down", f"{theirs}.output.dense")
        assign(f"{own}_norm", f"{theirs}.output.LayerNorm")
    return model
