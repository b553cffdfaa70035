"""Stages and microbatches from Python, against the same model under plain TensorFlow."""

import json

import jax
import keras
import numpy as np
import pdev
import pytest
import tensorflow as tf
from keras import layers

RANDOM = np.random.default_rng(0)
# Batches of 8 leave a last one of 3.
TOKENS, LABELS = RANDOM.integers(11, size=(2, 19, 5))
IMAGES = RANDOM.normal(size=(19, 6, 6, 2)).astype(np.float32)
X = RANDOM.normal(size=(8, 4)).astype(np.float32)
pytestmark = pytest.mark.filterwarnings("error::pdev.CompilerWarning")


def build_transformer(is_tied):
    tokens, table = keras.Input((5,), dtype="int32"), layers.Embedding(11, 8, name="table")
    x = table(tokens)
    for index in range(2):
        normal = layers.LayerNormalization(name=f"norm{index}")(x)
        attention = layers.MultiHeadAttention(2, 4, dropout=0.2, seed=index, name=f"look{index}")
        x += attention(normal, normal, use_causal_mask=True)
        x += layers.Dropout(0.3, seed=7)(layers.Dense(8, "gelu", name=f"dense{index}")(x))
    if is_tied:
        head = layers.Lambda(lambda x: tf.einsum("bsd,wd->bsw", x, table.embeddings), (5, 11))
    else:
        head = layers.Dense(11, name="head")
    return keras.Model(tokens, head(x)), TOKENS, LABELS


def build_recurrent():
    stack = [layers.Embedding(11, 4, mask_zero=True), layers.LSTM(4, return_sequences=True)]
    stack += [layers.GRU(3, return_sequences=True), layers.Dense(11)]
    return keras.Sequential([keras.Input((5,), dtype="int32"), *stack]), TOKENS, LABELS


def build_convolutional(normalization=layers.LayerNormalization):
    stack = [layers.Conv2D(3, 3, padding="same"), normalization(name="norm"), layers.ReLU()]
    stack += [layers.MaxPool2D(), layers.DepthwiseConv2D(2), layers.Flatten(), layers.Dense(11)]
    return keras.Sequential([keras.Input((6, 6, 2)), *stack]), IMAGES, LABELS[:, 0]


MODELS = {
    "transformer": lambda: build_transformer(is_tied=False),
    "tied": lambda: build_transformer(is_tied=True),
    "recurrent": build_recurrent,
    "convolutional": build_convolutional,
}


def prepare(build):
    keras.utils.set_random_seed(0)
    model, x, y = build()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    optimizer = keras.optimizers.Adam(0.01, epsilon=1e-3, global_clipnorm=0.5)
    model.compile(optimizer, loss, metrics=["accuracy"])
    return model, x, y


def assert_same(actual, expected):
    tf.nest.map_structure(
        lambda x, y: np.testing.assert_allclose(x, y, 1e-4, 1e-4), actual, expected
    )


def compare(build, mesh, **options):
    def use(model, x, y):
        history = model.fit(x, y, batch_size=8, shuffle=False, verbose=0).history
        return history, model.predict(x[:8], verbose=0), model.get_weights()

    expected, ours = use(*prepare(build)), prepare(build)
    steps = mesh.distribute(ours[0], **options)
    assert_same(use(*ours), expected)
    return steps.train.report().data


def get_stages(report):
    return {argument["name"]: argument["stage"] for argument in report["arguments"]}


@pytest.mark.parametrize("name", MODELS)
def test_fit_and_predict(name):
    report = compare(MODELS[name], pdev.Mesh(stage=2, data=2), pipeline="stage", microbatches=3)
    assert report["arguments"][0]["layout"].startswith("[data")
    assert report["microbatches"] == 3 and all(stage["layers"] for stage in report["stages"])


def test_microbatches_alone():
    assert compare(MODELS["transformer"], pdev.Mesh(data=1), microbatches=4)["stages"] == []


def test_stages_by_pattern_take_the_optimizer_along():
    options = {
        "pipeline": "stage",
        "microbatches": 2,
        "stages": {"look0": 1, "head": 2, "dense1": 1},
    }
    stages = get_stages(compare(MODELS["transformer"], pdev.Mesh(stage=3), **options))
    for word, stage in {"table": 0, "look0": 1, "look1": 1, "dense0": 1, "head": 2}.items():
        own = [stages[name] for name in stages if word in name and "seed" not in name]
        assert len(own) >= 3 and set(own) == {stage}


def test_a_conditional_update_stays_on_each_stage():
    def train(is_distributed):
        keras.utils.set_random_seed(0)
        stack = [layers.Dense(4, "tanh", name=name) for name in ("first", "second")]
        model = keras.Sequential([keras.Input((4,)), *stack])
        optimizer = keras.optimizers.SGD(0.1, momentum=0.5, gradient_accumulation_steps=2)
        model.compile(keras.optimizers.LossScaleOptimizer(optimizer), "mse")
        steps = is_distributed and pdev.Mesh(s=2).distribute(model, pipeline="s", microbatches=2)
        # The second batch overflows, and is skipped.
        labels = np.vstack([X, X * np.inf, X, X, X])
        model.fit(np.tile(X, (5, 1)), labels, batch_size=8, shuffle=False, verbose=0)
        return model.get_weights(), steps

    weights, steps = train(True)
    assert_same(weights, train(False)[0])
    stages = get_stages(steps.train.report().data)
    assert {("second" in name, stages[name]) for name in stages if "kernel" in name} == {
        (False, 0),
        (True, 1),
    }


def test_batch_normalization_is_refused_but_can_have_stages():
    def build():
        return build_convolutional(layers.BatchNormalization)

    with pytest.raises(pdev.Error, match=r"(?s)needs all rows.*/norm.*test_pipelines\.py"):
        compare(build, pdev.Mesh(stage=2), pipeline="stage", microbatches=2)
    compare(build, pdev.Mesh(stage=2), pipeline="stage")


class Chain(tf.Module):
    def __init__(self, devices=(None,) * 4):
        self.devices = devices
        self.weights = [tf.Variable(X[k : k + 4] / 2, name=f"w{k}") for k in range(4)]

    def __call__(self, x, rows=None):
        with tf.GradientTape() as tape:
            for device, weight in zip(self.devices, self.weights, strict=True):
                with tf.device(device):
                    x = tf.tanh(x @ weight)
            loss = tf.reduce_mean(x if rows is None else tf.gather(x, rows, batch_dims=1))
        for weight, gradient in zip(self.weights, tape.gradient(loss, self.weights), strict=True):
            weight.assign_sub(gradient)
        return loss


def shard(model, **options):
    return pdev.Mesh(stage=2).shard(model, pipeline="stage", microbatches=4, **options)


def list_stages(step):
    return [stage for name, stage in get_stages(step.report(X).data).items() if name[0] == "w"]


def test_layers_are_placed_by_device_or_by_variable():
    assert list_stages(shard(Chain())) == [0, 0, 1, 1]
    assert list_stages(shard(Chain(["CPU:0", "CPU:1", "CPU:1", "CPU:1"]))) == [0, 1, 1, 1]
    model, plain = Chain(), Chain()
    step = shard(model, stages=[(model.weights[2], 0)])
    assert list_stages(step) == [0, 0, 0, 1]
    assert_same([np.asarray(step(X)), model.weights], [plain(X), plain.weights])
    with pytest.raises(pdev.Error, match="stages are consecutive.* w3 is on stage 0"):
        shard(model, stages={"w1": 1, "w3": 0})(X)


def test_a_failure_in_the_last_microbatch_leaves_the_variables():
    model, plain, rows = Chain(), Chain(), np.zeros(8, np.int32)
    step = shard(model, batch=["x", "rows"])
    with pytest.raises(pdev.FailedCheckError, match="is not in"):
        step(X, np.array([0] * 7 + [9], np.int32))
    assert_same(model.weights, plain.weights)
    assert_same([np.asarray(step(X, rows)), model.weights], [plain(X, rows), plain.weights])


def test_verify_trace_and_report(tmp_path):
    step = shard(Chain())
    step.verify(X)
    step.trace(tmp_path / "trace.json", X)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    first, last = (
        [x["name"] for x in events if x.get("cat") == "microbatch" and x["tid"] == device]
        for device in range(2)
    )
    assert [name[0] + name[-1] for name in first] == [
        "f0",
        "f1",
        "b0",
        "f2",
        "b1",
        "f3",
        "b2",
        "b3",
    ]
    assert last == [f"microbatch {k}" for k in range(4)]
    drawn = step.report().data["stages"][0]["schedule"]
    assert [f"{x['pass']} {x['microbatch']}" for x in drawn] == first
    assert "layers: w2, w3" in str(step.report()) and "backward 3" in step.report()._repr_html_()


def test_a_function_of_jax():
    @jax.jit
    def train(weights, x):
        def get_loss(weights):
            return jax.numpy.tanh(jax.numpy.tanh(x @ weights["a"]) @ weights["b"]).sum()

        return jax.tree.map(lambda w, g: w - g / 8, weights, jax.grad(get_loss)(weights))

    step = shard(train, batch="x", stages={"'b'": 1})
    ours = expected = {"a": X[:4], "b": X[4:]}
    for _ in range(2):
        ours, expected = step(ours, X), train(expected, X)
    assert_same(*(jax.tree.map(np.asarray, x) for x in (ours, expected)))
    assert [result["stage"] for result in step.report().data["results"]] == [0, 1]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"pipeline": "depth"}, "no axis 'depth'"),
        ({"microbatches": 0}, "from 1 to 4096"),
        ({"stages": {"w0": 0}}, "needs the axis"),
        ({"microbatches": 2, "batch": [3]}, "batch names 3"),
        ({"pipeline": "stage", "stages": {"nothing": 1}}, "stages names 'nothing'"),
        ({"pipeline": "stage", "stages": {"w0": 2}}, "stages= puts w0 on stage 2"),
        ({"batch": "nope"}, "batch names 'nope'"),
        ({"pipeline": "stage", "stages": [(tf.Variable(0, name="stray"), 1)]}, "names 'stray"),
        ({"pipeline": "stage", "layouts": {0: ["stage"]}}, "axis of the stages"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, pdev.Error), match=message):
        pdev.Mesh(stage=2).shard(Chain(), **options)(X)
