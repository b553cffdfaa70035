"""All of Keras's losses, metrics, optimizers and schedules, against TensorFlow itself."""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf
from compare import compare, with_gradients
from keras import layers
from pdtest import random

CLASSES = 6
IDS = np.int32([[1, 4, 0], [2, 2, 3]])
# Values for the arguments that have no default.
ARGUMENTS = {
    "num_classes": CLASSES,
    "target_class_ids": [1, 4],
    **dict.fromkeys(["recall", "precision", "specificity", "sensitivity", "decay_rate"], 0.5),
    **dict.fromkeys(["decay_steps", "first_decay_steps"], 4),
    "initial_learning_rate": 0.1,
    "boundaries": [2, 8],
    "values": [0.3, 0.2, 0.1],
}


def each_class(module, *skipped):
    names = [name for name, value in vars(module).items() if inspect.isclass(value)]
    return pytest.mark.parametrize("name", [name for name in names if name not in skipped])


def create(module, name):
    kind = getattr(module, name)
    parameters = inspect.signature(kind.__init__).parameters.values()
    wanted = [p.name for p in parameters if p.default is p.empty and p.name in ARGUMENTS]
    return kind(**{key: ARGUMENTS[key] for key in wanted})


def targets_and_predictions(name):
    labels = np.int32([1, 4, 0, 1])
    predictions = keras.ops.softmax(random(4, CLASSES)).numpy()
    if name == "CTC":
        return np.int32([[1, 2], [3, 3]]), random(2, 5, CLASSES)
    if name in ("IoU", "MeanIoU"):
        return labels, predictions.argmax(1)
    if name.startswith("Sparse") or name in ("Circle", "CategoricalGeneralizedCrossEntropy"):
        return labels, predictions
    return np.eye(CLASSES, dtype=np.float32)[labels], predictions


@each_class(keras.losses, "Loss")
def test_loss(name):
    targets, predictions = targets_and_predictions(name)
    loss = create(keras.losses, name)
    # The percentage error of a zero target is too large to take the sine of.
    targets = targets + 0.5 if "Percentage" in name else targets
    compare(with_gradients(lambda t, y: loss(tf.stop_gradient(t), y)), targets, predictions)


@each_class(keras.metrics, "Metric", "MeanMetricWrapper")
def test_metric(name):
    metric, inputs = create(keras.metrics, name), targets_and_predictions(name)
    metric(*inputs)
    compare(lambda targets, predictions: metric(targets, predictions), *inputs)


def compare_step(optimizer):
    model = keras.Sequential([layers.Embedding(5, 4), layers.Flatten(), layers.Dense(3)])
    model(IDS)
    optimizer.build(model.trainable_weights)

    def step(ids):
        with tf.GradientTape() as tape:
            loss = optimizer.scale_loss(tf.reduce_sum(tf.square(model(ids) - 1)))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    compare(step, IDS)


@each_class(keras.optimizers, "Optimizer", "LossScaleOptimizer", "MultiOptimizer", "OptimizerMap")
def test_optimizer(name):
    compare_step(getattr(keras.optimizers, name)(learning_rate=0.1, global_clipnorm=1.0))


@pytest.mark.parametrize(
    "options",
    [
        {"momentum": 0.9, "nesterov": True, "clipvalue": 0.1},
        {"use_ema": True, "ema_overwrite_frequency": 1, "weight_decay": 0.1},
        {"gradient_accumulation_steps": 2, "clipnorm": 0.1},
    ],
)
def test_optimizer_options(options):
    compare_step(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(**options), 4.0))


@each_class(keras.optimizers.schedules, "LearningRateSchedule")
def test_schedule(name):
    schedule = create(keras.optimizers.schedules, name)
    compare(lambda step: schedule(step), np.int32(5))


def test_train_step_of_a_compiled_model():
    model = keras.Sequential([layers.Dense(8, "relu"), layers.Dropout(0.2), layers.Dense(CLASSES)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, metrics=["accuracy"], jit_compile=False)
    x, y = random(4, 5), np.int32([1, 4, 0, 1])
    model.train_on_batch(x, y)
    compare(lambda x, y: model.train_step((x, y)), x, y)
