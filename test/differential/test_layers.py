"""Keras's layers, its activations, and their gradients, against TensorFlow itself."""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf
from compare import compare, compare_layer, with_gradients
from keras import layers
from pdtest import random

ROWS, STEPS, IMAGES, VOLUMES = (4, 6), (2, 7, 4), (2, 7, 6, 4), (2, 5, 4, 6, 2)
BY_RANK = {1: STEPS, 2: IMAGES, 3: VOLUMES}
IDS = np.int32([[1, 4, 0], [2, 2, 3]])

# A name, the layer's arguments, and a shape or an array for each input.
LAYERS = [
    ("Dense", {"units": 5, "activation": "gelu"}, STEPS),
    ("EinsumDense", {"equation": "abc,cd->abd", "output_shape": (7, 3), "bias_axes": "d"}, STEPS),
    ("Embedding", {"input_dim": 5, "output_dim": 3}, IDS),
    ("Masking", {}, STEPS),
    ("ActivityRegularization", {"l1": 0.1, "l2": 0.1}, ROWS),
    *[(name, {}, ROWS) for name in ["ELU", "LeakyReLU", "PReLU", "Softmax", "Identity"]],
    ("ReLU", {"max_value": 1.0, "negative_slope": 0.1, "threshold": 0.2}, ROWS),
    *[(f"{name}Normalization", {}, IMAGES) for name in ["Batch", "Layer", "RMS", "Unit"]],
    ("GroupNormalization", {"groups": 2}, IMAGES),
    *[
        (f"Conv{n}D{kind}", {"filters": 3, "kernel_size": 3, **options}, shape)
        for n, shape in BY_RANK.items()
        for kind in ["", "Transpose"]
        for options in [{"strides": 2, "padding": "same"}, {}]
    ],
    ("Conv1D", {"filters": 3, "kernel_size": 2, "padding": "causal", "dilation_rate": 2}, STEPS),
    ("Conv2D", {"filters": 3, "kernel_size": 2, "dilation_rate": 2}, IMAGES),
    *[
        (f"DepthwiseConv{n}D", {"kernel_size": 3, "depth_multiplier": 2}, BY_RANK[n])
        for n in (1, 2)
    ],
    *[(f"SeparableConv{n}D", {"filters": 3, "kernel_size": 2}, BY_RANK[n]) for n in (1, 2)],
    *[
        (f"{kind}Pooling{n}D", {"pool_size": 3, "strides": 2, "padding": "same"}, shape)
        for n, shape in BY_RANK.items()
        for kind in ["Max", "Average"]
    ],
    *[
        (f"{kind}{n}D", {}, shape)
        for n, shape in BY_RANK.items()
        for kind in ["GlobalMaxPooling", "GlobalAveragePooling", "UpSampling", "ZeroPadding"]
    ],
    *[(f"Cropping{n}D", {"cropping": 1}, shape) for n, shape in BY_RANK.items()],
    ("UpSampling2D", {"interpolation": "bilinear"}, IMAGES),
    ("Flatten", {}, IMAGES),
    ("Reshape", {"target_shape": (-1, 2)}, STEPS),
    ("Permute", {"dims": (2, 1)}, STEPS),
    ("RepeatVector", {"n": 3}, ROWS),
    *[
        (name, {}, ROWS, ROWS)
        for name in ["Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate"]
    ],
    ("Dot", {"axes": 1, "normalize": True}, ROWS, ROWS),
    *[
        (name, {"units": 3, **options}, STEPS)
        for name in ["SimpleRNN", "GRU", "LSTM"]
        for options in [{}, {"return_sequences": True, "go_backwards": True}]
    ],
    ("ConvLSTM1D", {"filters": 2, "kernel_size": 2}, (2, 3, 5, 2)),
    *[(name, {}, STEPS, STEPS) for name in ["Attention", "AdditiveAttention"]],
    *[
        (name, {"rate": 0.3, "seed": 1}, shape)
        for name, shape in [
            ("Dropout", ROWS),
            ("AlphaDropout", ROWS),
            ("GaussianDropout", ROWS),
            ("SpatialDropout2D", IMAGES),
        ]
    ],
    ("GaussianNoise", {"stddev": 0.5, "seed": 1}, ROWS),
    ("SpatialDropout1D", {"rate": 0.3, "seed": 1}, STEPS),
    ("SpatialDropout3D", {"rate": 0.3, "seed": 1}, VOLUMES),
    *[
        (f"Adaptive{kind}Pooling{n}D", {"output_size": 3}, shape)
        for n, shape in BY_RANK.items()
        for kind in ["Max", "Average"]
    ],
    *[
        (name, {**options, "data_format": "channels_first"}, shape)
        for name, options, shape in [
            ("Conv1D", {"filters": 3, "kernel_size": 2}, STEPS),
            ("Conv2D", {"filters": 3, "kernel_size": 2}, IMAGES),
            ("Conv2DTranspose", {"filters": 3, "kernel_size": 2, "strides": 2}, IMAGES),
            ("MaxPooling2D", {"pool_size": 2}, IMAGES),
            ("AveragePooling3D", {"pool_size": 2}, VOLUMES),
            ("UpSampling2D", {}, IMAGES),
            ("Flatten", {}, IMAGES),
        ]
    ],
    ("Conv2D", {"filters": 4, "kernel_size": 2, "groups": 2}, IMAGES),
    ("ConvLSTM2D", {"filters": 2, "kernel_size": 2}, VOLUMES),
    ("ConvLSTM3D", {"filters": 1, "kernel_size": 2}, (1, 2, 3, 3, 3, 2)),
    ("LSTM", {"units": 3, "dropout": 0.2, "recurrent_dropout": 0.2, "seed": 1}, STEPS),
    ("GRU", {"units": 3, "unroll": True, "return_state": True, "reset_after": False}, STEPS),
    ("BatchNormalization", {"axis": 1}, IMAGES),
    ("UpSampling2D", {"interpolation": "lanczos3"}, IMAGES),
    ("ReversibleEmbedding", {"input_dim": 5, "output_dim": 3}, IDS),
    ("TernaryDense", {"units": 5}, ROWS),
]


@pytest.mark.parametrize("case", LAYERS, ids=lambda case: case[0])
def test_layer(case):
    name, arguments, *shapes = case
    layer = getattr(layers, name)(**arguments)
    inputs = [random(*s, seed=k) if isinstance(s, tuple) else s for k, s in enumerate(shapes)]
    mode = {"training": True} if "training" in inspect.signature(layer.call).parameters else {}
    compare_layer(layer, lambda *x: layer(list(x) if len(x) > 1 else x[0], **mode), *inputs)


def test_attention_heads():
    for layer in layers.MultiHeadAttention(2, 3), layers.GroupQueryAttention(3, 4, 2):
        compare_layer(layer, lambda x, f=layer: f(x, x, use_causal_mask=True), random(*STEPS))


def test_wrappers():
    cells = [layers.LSTMCell(3), layers.GRUCell(2), layers.SimpleRNNCell(2)]
    masked = keras.Sequential([layers.Masking(), layers.LSTM(3), layers.Activation("tanh")])
    wrappers = [layers.Bidirectional(layers.GRU(3)), layers.TimeDistributed(layers.Dense(3))]
    for layer in *wrappers, layers.RNN(cells), masked:
        compare_layer(layer, layer, random(*STEPS))


def test_spectral_normalization():
    layer = layers.SpectralNormalization(layers.Dense(3))
    compare_layer(layer, lambda x: layer(x, training=True), random(*ROWS))


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float64"])
def test_precision(policy):
    parts = [layers.Conv2D(3, 2, dtype=policy), layers.MaxPooling2D(2, dtype=policy)]
    parts += [layers.LayerNormalization(dtype=policy), layers.Dense(2, "gelu", dtype=policy)]
    model = keras.Sequential([*parts, layers.Identity(dtype="float32")])
    x = random(*IMAGES)
    model(x)
    tolerance = {"mixed_float16": 1e-2, "mixed_bfloat16": 1e-1, "float64": 1e-6}[policy]
    compare(lambda x: tf.cast(model(x), tf.float32), x, tolerance=tolerance)


ACTIVATIONS = [
    name
    for name, value in vars(keras.activations).items()
    if inspect.isfunction(value) and name not in ("get", "serialize", "deserialize", "threshold")
]


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name):
    compare(with_gradients(getattr(keras.activations, name)), 3 * random(*ROWS))
