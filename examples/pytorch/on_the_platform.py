#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Generates text with distilgpt2 through torchax, and compares it with PyTorch's own.

Run it with JAX_PLATFORMS=pdev.
"""

import jax
import jax.numpy as jnp
import torch
import torchax
from to_stablehlo import NAME, Logits
from transformers import AutoTokenizer

PROMPT, NEW_TOKENS = "The capital of France is the city of", 16


def main() -> None:
    tokenizer, model = AutoTokenizer.from_pretrained(NAME), Logits().eval()
    prompt = tokenizer(PROMPT, return_tensors="pt").input_ids
    with torch.no_grad():
        expected = model.model.generate(prompt, max_new_tokens=NEW_TOKENS, do_sample=False)

    weights, function = torchax.extract_jax(model)

    @jax.jit  # type: ignore[misc]
    def append(weights: object, tokens: jax.Array, length: int) -> jax.Array:
        return tokens.at[0, length].set(function(weights, (tokens,))[0, length - 1].argmax())

    # One size, so that it compiles once. No token looks at those after it.
    tokens = jnp.pad(jnp.asarray(prompt.numpy()), ((0, 0), (0, NEW_TOKENS)))
    for length in range(prompt.shape[1], tokens.shape[1]):
        tokens = append(weights, tokens, length)

    print(f"on {tokens.device}: {tokenizer.decode(tokens[0].tolist())!r}")
    if tokens.tolist() != expected.tolist():
        raise SystemExit(f"PyTorch gives {tokenizer.decode(expected[0])!r}")


if __name__ == "__main__":
    main()
