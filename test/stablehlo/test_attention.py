"""Attention as JAX and Flax spell it matches XLA, and never holds all its scores."""

import json
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pdtest
import pytest
from flax import linen as nn
from jaxtest import compare

attend = jax.nn.dot_product_attention
causal = partial(attend, is_causal=True)


def with_a_mask(q, k, v):
    return nn.dot_product_attention(q, k, v, mask=nn.make_causal_mask(q[:, :, 0, 0]))


def by_hand(q, k, v):
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k)
    return jnp.einsum("bhqk,bkhd->bqhd", jnp.exp(jax.nn.log_softmax(scores)), v)


# With the heads of the queries, and of the keys.
FORMS = {
    "plain": (attend, 3, 3),
    "one head": (causal, 1, 1),
    "grouped": (causal, 6, 2),
    "square groups": (causal, 4, 2),
    "one key head": (attend, 3, 1),
    "window": (partial(attend, local_window_size=(40, 0)), 3, 3),
    "flax": (with_a_mask, 3, 3),
    "by hand": (by_hand, 3, 3),
}


def differentiate(function, *inputs):
    results, pull_back = jax.vjp(function, *inputs)
    return results, *pull_back(inputs[0])


def make_inputs(heads, key_heads, length=1100):
    counts = heads, key_heads, key_heads
    return [pdtest.random(2, length, n, 8, seed=seed) / 2 for seed, n in enumerate(counts)]


def check_results_and_memory(function, inputs, folder, tolerance=1e-3):
    report = folder / "report.json"
    compare(function, *inputs, flags=["--report", report], tolerance=tolerance)
    batch, length, heads, _ = inputs[0].shape
    scores = batch * heads * length * length * 4
    assert json.loads(report.read_text())["peak_bytes_per_device"][0] < scores / 2


@pytest.mark.parametrize("has_gradient", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_forms(name, has_gradient, tmp_path):
    function, *heads = FORMS[name]
    function = partial(differentiate, function) if has_gradient else function
    check_results_and_memory(function, make_inputs(*heads), tmp_path)


def test_a_metric_of_the_weights_does_not_keep_each_layers_scores(tmp_path):
    def get_loss(x):
        peaks = []
        for _ in range(6):
            weights = nn.dot_product_attention_weights(x, x)
            x += jnp.einsum("bhqk,bkhd->bqhd", weights, x) / 4
            peaks.append(weights.max())
        return jnp.sum(x * x), peaks

    report = tmp_path / "report.json"
    x = make_inputs(2, 2, 600)[0]
    compare(jax.grad(get_loss, has_aux=True), x, flags=["--report", report], tolerance=1e-3)
    assert json.loads(report.read_text())["peak_bytes_per_device"][0] < 3 * (4 * 600 * 600 * 4)


def test_a_softmax_in_bfloat16(tmp_path):
    def narrow(*inputs):
        return with_a_mask(*(x.astype(jnp.bfloat16) for x in inputs)).astype(np.float32)

    inputs = [np.abs(x) for x in make_inputs(3, 3)]

    def get_sizes(*inputs):
        return [jnp.linalg.norm(x, axis=1) for x in differentiate(narrow, *inputs)]

    check_results_and_memory(get_sizes, inputs, tmp_path, 4e-2)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize("heads, key_heads", [(1, 1), (2, 2), (4, 2)])
def test_on_a_gpu(heads, key_heads, dtype):
    def function(*inputs):
        return causal(*(x.astype(dtype) for x in inputs)).astype(np.float32)

    counts = heads, key_heads, key_heads
    inputs = [pdtest.random(1, 1800, n, 4, seed=seed) / 2 for seed, n in enumerate(counts)]
    source = jax.jit(partial(differentiate, function)).lower(*inputs).as_text()
    flags = ["--devices=SIMGPU:0", f"--gpu-memory-limit={heads * 1800 * 1800 * 4}"]
    pdtest.check(
        pdtest.run(source, *inputs, flags=flags),
        list(pdtest.run(source, *inputs)),
        1e-4 if dtype == jnp.float32 else 2**-6,
    )
