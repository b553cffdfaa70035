"""Keras's built-in parts and their gradients, against TensorFlow itself."""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf
from compare import compare, with_gradients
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
    ("Rescaling", {"scale": 0.5, "offset": 1}, IMAGES),
    ("Normalization", {"mean": 0.5, "variance": 2.0}, ROWS),
    ("Resizing", {"height": 5, "width": 9}, IMAGES),
    ("CenterCrop", {"height": 4, "width": 3}, IMAGES),
    ("RandomFlip", {"seed": 1}, IMAGES),
    ("RandomCrop", {"height": 4, "width": 3, "seed": 1}, IMAGES),
    ("RandomBrightness", {"factor": 0.2, "seed": 1}, IMAGES),
    ("RandomContrast", {"factor": 0.2, "seed": 1}, IMAGES),
    ("Discretization", {"bin_boundaries": [-0.5, 0.0, 1.0]}, ROWS),
    ("CategoryEncoding", {"num_tokens": 5, "output_mode": "multi_hot"}, IDS),
]


@pytest.fixture(autouse=True)
def seed():
    keras.utils.set_random_seed(0)


def compare_layer(layer, call, *inputs):
    call(*map(tf.constant, inputs))
    compare(with_gradients(call, layer.trainable_weights), *inputs)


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
    for layer in layers.Bidirectional(layers.GRU(3)), layers.TimeDistributed(layers.Dense(3)):
        compare_layer(layer, layer, random(*STEPS))


ACTIVATIONS = [
    "celu",
    "elu",
    "exponential",
    "gelu",
    "glu",
    "hard_shrink",
    "hard_sigmoid",
    "hard_silu",
    "hard_tanh",
    "leaky_relu",
    "log_sigmoid",
    "log_softmax",
    "mish",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "silu",
    "soft_shrink",
    "softmax",
    "softplus",
    "softsign",
    "sparse_plus",
    "sparse_sigmoid",
    "sparsemax",
    "squareplus",
    "tanh",
    "tanh_shrink",
]


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name):
    compare(with_gradients(getattr(keras.activations, name)), 3 * random(*ROWS))


def targets_and_predictions(name):
    labels = np.int32([1, 4, 0, 2])
    predictions = keras.ops.softmax(random(*ROWS)).numpy()
    if "Sparse" in name:
        return labels, predictions
    return np.eye(ROWS[1], dtype=np.float32)[labels], predictions


LOSSES = [
    "BinaryCrossentropy",
    "BinaryFocalCrossentropy",
    "CategoricalCrossentropy",
    "CategoricalHinge",
    "CategoricalFocalCrossentropy",
    "CosineSimilarity",
    "Dice",
    "Hinge",
    "Huber",
    "KLDivergence",
    "LogCosh",
    "MeanAbsoluteError",
    "MeanAbsolutePercentageError",
    "MeanSquaredError",
    "MeanSquaredLogarithmicError",
    "Poisson",
    "SparseCategoricalCrossentropy",
    "SquaredHinge",
    "Tversky",
]


@pytest.mark.parametrize("name", LOSSES)
def test_loss(name):
    targets, predictions = targets_and_predictions(name)
    loss = getattr(keras.losses, name)()
    # The percentage error of a zero target is too large to take the sine of.
    targets = targets + 0.5 if "Percentage" in name else targets
    compare(with_gradients(lambda y: loss(tf.constant(targets), y)), predictions)


METRICS = [
    "AUC",
    "Accuracy",
    "BinaryAccuracy",
    "BinaryIoU",
    "CategoricalAccuracy",
    "F1Score",
    "FalseNegatives",
    "OneHotMeanIoU",
    "Precision",
    "R2Score",
    "Recall",
    "RootMeanSquaredError",
    "SparseCategoricalAccuracy",
    "SparseTopKCategoricalAccuracy",
    "TopKCategoricalAccuracy",
    "TruePositives",
]


@pytest.mark.parametrize("name", METRICS)
def test_metric(name):
    arguments = [ROWS[1]] if name == "OneHotMeanIoU" else []
    metric, inputs = getattr(keras.metrics, name)(*arguments), targets_and_predictions(name)
    metric(*inputs)
    compare(lambda targets, predictions: metric(targets, predictions), *inputs)


OPTIMIZERS = [
    "SGD",
    "RMSprop",
    "Adam",
    "AdamW",
    "Adadelta",
    "Adagrad",
    "Adamax",
    "Adafactor",
    "Nadam",
    "Ftrl",
    "Lion",
    "Lamb",
]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_step(name):
    model = keras.Sequential([layers.Embedding(5, 4), layers.Flatten(), layers.Dense(3)])
    model(IDS)
    optimizer = getattr(keras.optimizers, name)(learning_rate=0.1, global_clipnorm=1.0)
    optimizer.build(model.trainable_weights)

    def step(ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(model(ids) - 1))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    compare(step, IDS)
