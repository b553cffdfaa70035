# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Continues a text with a pretrained GPT-2, and checks the tokens against TensorFlow's.

It needs: pip install huggingface_hub safetensors "tokenizers>=1"
"""

import argparse
import time
from functools import partial

import numpy as np
import pdev
import tensorflow as tf
from gpt2 import GPT2, Tensor, find_files


def generate(model: GPT2, count: int, prompt: Tensor) -> Tensor:
    """The `count` likeliest next tokens. The loop updates the caches in place."""
    first = prompt.shape[0]
    caches = [tf.zeros(cache.shape) for cache in model.make_caches(first + count)]
    logits, *caches = model([prompt, tf.range(first), *caches])
    token = tf.argmax(logits, -1, tf.int32)
    tokens = tf.TensorArray(tf.int32, count).write(0, token[0])
    for done in tf.range(1, count):
        logits, *caches = model([token, first - 1 + done[None], *caches])
        token = tf.argmax(logits, -1, tf.int32)
        tokens = tokens.write(done, token[0])
    return tokens.stack()


def main() -> None:
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The history of the compiler begins with")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="its name, or a folder")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--devices", type=int, default=1)
    options = parser.parse_args()

    folder = find_files(options.model)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    prompt = np.array(tokenizer.encode(options.prompt).ids, np.int32)
    if len(prompt) == 0 or options.tokens < 1:
        parser.error("it needs a prompt, and at least one token to add")
    function = partial(generate, GPT2.load(folder), options.tokens)
    systems = {
        "ParallelDevice": pdev.Mesh(x=options.devices).shard(function, layouts="auto"),
        "TensorFlow": tf.function(function),
    }

    results = []
    for name, run in systems.items():
        run(prompt)  # The first call compiles.
        start = time.perf_counter()
        results.append(np.asarray(run(prompt)).tolist())
        print(f"{name}: {options.tokens / (time.perf_counter() - start):.0f} tokens a second")
    print(options.prompt + tokenizer.decode(results[0]))
    if results[0] != results[1]:
        raise SystemExit(f"TensorFlow continues with: {tokenizer.decode(results[1])}")
    print("TensorFlow gives the same tokens.")


if __name__ == "__main__":
    main()
