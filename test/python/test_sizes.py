"""Dimensions that vary from call to call."""

import io
import sys
import time
import warnings

import keras
import numpy as np
import pdev
import pytest
import tensorflow as tf
from keras import layers
from pdtest import random

LENGTHS = 5, 9, 1, 34, 70, 6


@pytest.fixture
def compiles(monkeypatch):
    """The argument types of each program."""
    types, compile_ = [], pdev._request.Request.compile
    monkeypatch.setattr(
        pdev._request.Request, "compile", lambda x: types.append(x.types) or compile_(x)
    )
    return types


def assert_close(actual, expected):
    for x, y in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        np.testing.assert_allclose(x, tf.convert_to_tensor(y), 2e-4, 2e-4)


def attend(x):
    attended = layers.MultiHeadAttention(2, 16)(x, x, use_causal_mask=True)
    return layers.Dense(3)(layers.LayerNormalization()(x + attended))


MODELS = {
    "attention": attend,
    "convolution": lambda x: layers.Conv1D(3, 3, padding="same", strides=2)(x),
    "lstm": lambda x: layers.LSTM(3, return_sequences=True)(x),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_signature_compiles_once(name, compiles):
    inputs = keras.Input((None, 8))
    model = keras.Model(inputs, MODELS[name](inputs))

    @tf.function(input_signature=[tf.TensorSpec([None, None, 8])])
    def step(x):
        with tf.GradientTape() as tape:
            logits = model(x)
            labels = tf.zeros(tf.shape(logits)[:2], tf.int32)
            loss = tf.reduce_mean(
                keras.losses.sparse_categorical_crossentropy(labels, logits, True)
            )
        return logits, loss, tape.gradient(loss, model.weights)

    sharded = pdev.Mesh(d=2).shard(step, {"x": ("d",)}, strict=True)
    for length in LENGTHS:
        assert_close(sharded(x := random(4, length, 8)), step(x))
    assert [types[0] for types in compiles] == ["4x?x8xf32"]


def test_a_size_that_has_varied_becomes_dynamic(compiles):
    def masked_mean(x, mask):
        return tf.reduce_sum(x * mask[..., None], 1) / tf.reduce_sum(mask, 1, keepdims=True)

    sharded = pdev.Mesh(d=2).shard(masked_mean, {0: ("d",)}, strict=True)
    for length in LENGTHS:
        x, mask = random(4, length, 8), 1 + random(4, length) ** 2
        assert_close(sharded(x, mask), masked_mean(x, mask))
    assert len(compiles) == 4 and compiles[-1] == ["4x?x8xf32", "4x?xf32"]
    # The sizes were equal so far, and now one is broadcast.
    assert_close(sharded(x, mask[:, :1]), masked_mean(x, mask[:, :1]))


def scale_if_known(x):
    try:
        return x * int(x.shape[1])
    except Exception:
        return x


def test_what_a_size_that_has_varied_does_not_change(compiles, tmp_path):
    squeeze = pdev.Mesh(d=2).shard(lambda x: tf.squeeze(x), {0: ("d",)})
    assert [squeeze(random(2, n)).shape for n in (2, 3, 4, 1)] == [(2, 2), (2, 3), (2, 4), (2,)]
    squeeze.export(tmp_path / "squeeze.pdx", random(2, 4))
    with pytest.raises(pdev.InvalidArgumentError, match="2x4xf32"):
        pdev.load(tmp_path / "squeeze.pdx")(random(2, 5))
    static = pdev.Mesh(d=2).shard(lambda x: -x, {0: ("d",)}, generalize=False)
    for length in 2, 3, 4:
        static(random(2, length))
    assert compiles[-1] == ["2x4xf32"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * x.shape[1],
        lambda x: x + 1 if x.shape[1] == 34 else x,
        lambda x: x + (34 in x.shape.as_list()),
        lambda x: x + (34 in tuple(x.get_shape())),
        lambda x: x + (np.shape(x)[1] == 34),
        lambda x: x + (tf.keras.backend.int_shape(x)[1] == 34),
        tf.function(scale_if_known),
        lambda x: x + (tf.transpose(x).shape[0] or 0),
    ],
)
def test_code_that_reads_a_size_gets_it(function):
    sharded = pdev.Mesh(d=2).shard(function, {0: ("d",)})
    for length in LENGTHS[:5]:
        assert_close(sharded(x := random(2, length)), function(tf.constant(x)))


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda i: (random(2, i), 1), "shape or type of tokens keeps changing.*use tf.shape"),
        (lambda i: (random(2, 3), i), "each value of scale is part of a program"),
    ],
)
def test_it_says_once_why_it_keeps_compiling(make, cause):
    def embed(tokens, scale):
        return tokens * tokens.shape[1] * scale

    sharded = pdev.Mesh(d=2).shard(embed, {0: ("d",)})
    with pytest.warns(pdev.CompilerWarning, match=f"embed has been compiled.*{cause}") as caught:
        for i in range(1, 9):
            sharded(*make(i))
    assert [x.filename for x in caught if x.category is pdev.CompilerWarning] == [__file__]


def test_a_split_dimension_stays_static(compiles):
    double = tf.function(lambda x: 2 * x, input_signature=[tf.TensorSpec([None, None])])
    sharded = pdev.Mesh(d=2).shard(double, {0: ("d",)})
    with warnings.catch_warnings(action="error"):
        for shape in (4, 3), (4, 5), (6, 5), (6, 0):
            assert_close(sharded(x := random(*shape)), 2 * x)
    assert compiles == [["4x?xf32"], ["6x?xf32"]]


def test_a_long_compile_shows_and_clears_its_progress(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def slow(x):
        while "compiling slow" not in terminal.getvalue():
            time.sleep(0.01)
        return x

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(pdev._progress, "_WATCHED_DELAY", 0)
    pdev.Mesh(d=1).shard(tf.function(slow, autograph=False))(np.float32(1))
    assert terminal.getvalue().endswith("  \r")
