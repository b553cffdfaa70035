"""What is prepared from a weight follows the weight."""

import sys
from pathlib import Path

import keras
import numpy as np
import pdev
import pytest
import tensorflow as tf
from pdtest import random

X, W = np.round(random(6, 64) * 4), np.round(random(64, 80) * 4)
PRODUCT = """!x = tensor<6x64xf32>
!w = tensor<64x80xf32>
!y = tensor<6x80xf32>
func.func @main(%x: !x, %v: !pdev.variable<!w>) -> !y {
  %w = pdev.read_variable %v : !pdev.variable<!w>
  %zero = arith.constant dense<0.0> : !y
  %y = linalg.matmul ins(%x, %w : !x, !w) outs(%zero : !y) -> !y
  return %y : !y
}"""


@pytest.mark.parametrize("devices, layout", [(1, ()), (2, ()), (2, (None, "d"))])
def test_every_kind_of_write_reaches_the_next_call(devices, layout):
    w, mesh = tf.Variable(W), pdev.Mesh(d=devices)
    infer = mesh.shard(lambda x: x @ (w * 2), [(w, layout)])
    train = mesh.shard(lambda: w.assign_add(tf.ones_like(w)), [(w, layout)])

    def train_on_devices():
        with pdev.keep_on_devices():
            for step in 1, 2, 3:
                train()
                assert np.array_equal(infer(X), X @ ((before + step) * 2))

    for write in lambda: w.assign(-W), train, train, lambda: w[0].assign(W[1]), train_on_devices:
        before = w.numpy()
        for rows in 6, 3, 6:
            assert np.array_equal(infer(X[:rows]), X[:rows] @ (before * 2))
        write()
    assert np.array_equal(infer(X), X @ (w.numpy() * 2))


def test_an_assigned_variable_and_borrowed_memory():
    product, variable = pdev.Mesh(d=1).shard(PRODUCT), pdev.Variable(W)
    array = W.copy()
    borrowed = pdev.tensor(array, copy=False)
    for step in range(3):
        for weight in variable, array, borrowed:
            assert np.array_equal(product(X, weight), X @ (W + step))
        array += 1
        variable.assign(array)


def test_a_check_on_weights_fails_every_call_until_they_change():
    table, rows = tf.Variable(W), tf.Variable(np.arange(64) + 1)
    function = pdev.Mesh(d=1).shard(lambda x: x @ tf.gather(table, rows))
    for _ in range(2):
        with pytest.raises(pdev.Error, match="index 64"):
            function(X)
    rows.assign(np.arange(64)[::-1])
    assert np.array_equal(function(X), X @ W[::-1])


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
@pytest.mark.parametrize("mode", [None, "int8", "int4", "weights only"])
def test_the_precisions_of_keras(mode, policy):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(units, "gelu", dtype=policy) for units in (192, 70)]
    model = keras.Sequential([keras.Input((256,)), *layers])
    if mode == "weights only":
        model.quantize(config=keras.quantizers.Int8QuantizationConfig(activation_quantizer=None))
    elif mode:
        model.quantize(mode)
    function = pdev.Mesh(d=1).shard(lambda x: tf.cast(model(x), tf.float32))
    # On some CPUs, TensorFlow's own bf16 matmul is further from f32's result than ours is.
    multiplies_bf16 = policy != "float32" and mode != "int8"
    reference = tf.function(model, jit_compile=True) if multiplies_bf16 else model
    for rows in 1, 20:
        x = random(rows, 256)
        expected = tf.cast(reference(x), tf.float32).numpy()
        error = np.linalg.norm(np.asarray(function(x)) - expected) / np.linalg.norm(expected)
        assert error < (1e-5 if policy == "float32" else 1e-2)


def test_the_generation_example_gives_tensorflows_tokens(monkeypatch):
    monkeypatch.setattr(
        sys, "path", [*sys.path, str(Path(__file__).parents[2] / "examples/generation")]
    )
    from generate import generate
    from gpt2 import GPT2

    shapes = {"wte": (90, 32), "wpe": (40, 32), "ln_f": (32,), "h.0.ln_1": (32,), "h.0.ln_2": (32,)}
    shapes |= {"h.0.attn.c_attn": (32, 96), "h.0.attn.c_proj": (32, 32)}
    shapes |= {"h.0.mlp.c_fc": (32, 128), "h.0.mlp.c_proj": (128, 32)}
    arrays = {f"{name}.weight": random(*shape) - 0.3 for name, shape in shapes.items()}
    arrays |= {f"{name}.bias": random(shape[-1]) / 9 for name, shape in shapes.items()}
    model, prompt = GPT2(arrays, heads=2, depth=1), np.arange(20, dtype=np.int32)
    expected = tf.function(generate)(model, 12, prompt).numpy()
    assert len(set(expected)) > 3
    assert np.array_equal(pdev.Mesh(d=1).shard(generate)(model, 12, prompt), expected)
