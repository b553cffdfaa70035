# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Fine-tunes a pretrained text encoder on two devices, saves it, and serves it with pd-run.

Each step is compared with plain Keras. It needs: pip install huggingface_hub safetensors tokenizers
"""

import argparse
import random
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bert
import keras
import numpy as np
import pdev
import tensorflow as tf

THINGS = "film", "meal", "concert", "hotel", "novel", "lecture", "trip", "phone"
#: By label. The last two of each appear only in the texts for testing.
VERDICTS = (
    ("dull", "awful", "a waste of money", "poorly made", "a letdown", "terrible", "very boring"),
    ("superb", "lovely", "worth every penny", "well made", "a delight", "excellent", "great fun"),
)
ASIDES = "to be honest", "all in all", "as my sister says", "on a rainy day", "for the price"


def make_batches(encode: Callable[[str], list[int]], count: int, words: slice) -> list[Any]:
    """Of 8 reviews each, padded to the longest."""
    draw, batches = random.Random(count), []
    for _ in range(count):
        labels, most = [draw.randrange(2) for _ in range(8)], draw.randint(0, len(ASIDES))
        texts = [
            ", ".join(draw.sample(ASIDES, draw.randint(0, most)))
            + f" the {draw.choice(THINGS)} was {draw.choice(VERDICTS[label][words])}."
            for label in labels
        ]
        tokens = keras.utils.pad_sequences(list(map(encode, texts)), padding="post")
        batches.append((tokens, np.array(labels, np.int32)))
    return batches


def as_dataset(batches: list[Any]) -> Any:
    specs = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)
    dataset = tf.data.Dataset.from_generator(lambda: iter(batches), output_signature=specs)
    return dataset.apply(tf.data.experimental.assert_cardinality(len(batches)))


def serve(model: Any, mesh: pdev.Mesh, batches: list[Any], folder: Path) -> list[Any]:
    """One file takes batches of any length, and needs neither Python nor TensorFlow."""
    signature = [tf.TensorSpec([8, None], tf.int32)]
    function = tf.function(lambda tokens: model(tokens), input_signature=signature)
    mesh.shard(function, {"tokens": ("data",)}).export(folder / "model.pdx", batches[0][0])
    results = []
    for tokens, _ in batches:
        np.save(folder / "tokens.npy", tokens)
        command = "pd-run", "model.pdx", "--input", "tokens.npy", "--output-dir", "outputs"
        subprocess.run(command, cwd=folder, check=True)
        results.append(np.load(folder / "outputs/result_0.npy"))
    return results


def run(load: Callable[[], Any], encode: Callable[[str], list[int]], folder: Path) -> None:
    training, testing = (
        make_batches(encode, 12, slice(-2)),
        make_batches(encode, 3, slice(-2, None)),
    )
    mesh, models, losses = pdev.Mesh(data=2), {}, {}
    for name in "Keras", "ParallelDevice":
        keras.utils.set_random_seed(0)
        model = models[name] = load()
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(keras.optimizers.Adam(5e-5), loss, metrics=["accuracy"])
        if name == "ParallelDevice":
            mesh.distribute(model)
        print(f"{name}:")
        start = time.perf_counter()
        history = model.fit(
            as_dataset(training),
            validation_data=as_dataset(testing),
            epochs=3,
            shuffle=False,
            verbose=2,
        ).history
        print(f"{time.perf_counter() - start:.1f} s in all")
        losses[name] = history["loss"] + history["val_loss"]
    np.testing.assert_allclose(losses["ParallelDevice"], losses["Keras"], atol=1e-3)

    model.save(folder / "model.keras")
    saved = keras.saving.load_model(folder / "model.keras")
    for (tokens, _), logits in zip(testing, serve(saved, mesh, testing, folder), strict=True):
        np.testing.assert_allclose(logits, saved(tokens), atol=1e-4)
        np.testing.assert_allclose(logits, models["Keras"](tokens), atol=1e-2)
    print(f"The losses, and what pd-run gives for {folder / 'model.pdx'}, match plain Keras.")


def main() -> None:
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    default = "sentence-transformers/all-MiniLM-L6-v2"
    parser.add_argument("--model", default=default, help="a BERT model's name, or its folder")
    parser.add_argument("--output", type=Path, default=Path("fine-tuned"), help="a folder")
    options = parser.parse_args()

    files, source = ["config.json", "model.safetensors", "tokenizer.json"], Path(options.model)
    if not source.is_dir():
        source = Path(snapshot_download(options.model, allow_patterns=files))
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json")).compile()
    options.output.mkdir(parents=True, exist_ok=True)
    run(
        lambda: bert.load(source, classes=2),
        lambda text: [token for token in tokenizer.encode(text).ids if token],
        options.output,
    )


if __name__ == "__main__":
    main()
