#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Exports distilgpt2 from PyTorch, runs it with pd-run on two devices, and compares."""

import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import torch
import torchax.export
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
PROMPTS = ["The capital of France is the city of", "One, two, three, four,"]


class Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(NAME, attn_implementation="eager")

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(tokens, use_cache=False).logits


def main() -> None:
    pd_run = sys.argv[1] if len(sys.argv) > 1 else "pd-run"
    tokenizer, model = AutoTokenizer.from_pretrained(NAME), Logits().eval()
    tokens = tokenizer(PROMPTS, return_tensors="pt").input_ids.int()

    weights, function = torchax.export.exported_program_to_jax(
        torch.export.export(model, (tokens,))
    )
    program = jax.jit(lambda tokens, weights: function(weights, (tokens,)), keep_unused=True)
    inputs = [tokens.numpy(), *map(np.asarray, jax.tree.leaves(weights))]

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.mlir").write_text(program.lower(inputs[0], weights).as_text())
        np.savez(Path(folder, "inputs.npz"), *inputs)
        command = [pd_run, f"{folder}/model.mlir", "--input", f"{folder}/inputs.npz"]
        command += ["--mesh", "data=2", "--shard", "0=data,_", "--output-dir", folder]
        subprocess.run(command, check=True)
        logits = np.load(Path(folder, "result_0.npy"))

    expected = model(tokens).detach().numpy()
    np.testing.assert_allclose(logits, expected, rtol=1e-4, atol=1e-3)
    for prompt, row in zip(PROMPTS, logits, strict=True):
        print(prompt, tokenizer.decode(row[-1].argmax()).strip())
    print(f"the largest difference from PyTorch is {np.abs(logits - expected).max():.1e}")


if __name__ == "__main__":
    main()
