"""Names, and what a function gives besides its results."""

import json
import re
import subprocess

import keras
import numpy as np
import pdev
import pytest
import tensorflow as tf
from pdtest import random, tool

X = random(4, 6)
LAYOUTS = {"features": ("d",), "up/kernel": (None, "m"), "down/kernel": ("m",)}


@pytest.fixture
def model():
    x = inputs = keras.Input((6,))
    x = keras.layers.Dense(8, "tanh", name="up")(x)
    return keras.Model(inputs, keras.layers.Dense(2, name="down")(x), name="net")


@pytest.fixture
def sharded(model):
    def predict(features):
        return model(features)

    return pdev.Mesh(d=2, m=2).shard(predict, LAYOUTS)


def test_the_report_has_the_users_names(sharded):
    report = sharded.report(X).data
    assert report["function"] == "predict"
    names = [x["name"] for x in report["arguments"]]
    assert names == ["features", "up/kernel", "up/bias", "down/kernel", "down/bias"]
    (collective,) = report["collectives"]
    assert re.fullmatch(r"net(_\d+)?/down/MatMul", collective["op"])
    assert "kernel" in collective["origin"] and "^" not in json.dumps(report)
    assert sum("down" in x["name"] for x in report["layers"]) == 1


def test_a_layer_that_is_called_twice_is_one_group():
    layer = keras.layers.Dense(6, name="shared")
    layer.build(X.shape)
    report = pdev.Mesh(d=2).shard(lambda x: layer(layer(x)), {0: ("d",)}).report(X)
    whole, group = report.data["layers"]
    assert (group["name"], group["flops"]) == ("shared", whole["flops"])


def test_the_ir_of_each_phase(sharded):
    imported = sharded.ir("import", X)
    assert "linalg." in imported and "@predict" in imported and '"down/kernel"' in imported
    assert "pdev.all_reduce" in sharded.ir("partition", X)
    assert "llvm.func" in sharded.ir("lower", X)
    subprocess.run(["pd-opt", "-o", "/dev/null"], input=imported, text=True, check=True)
    with pytest.raises(ValueError, match="'parse' is none of import, "):
        sharded.ir("parse", X)


def test_a_trace(sharded, model, tmp_path):
    np.testing.assert_allclose(sharded.trace(tmp_path / "trace.json", X), model(X), atol=1e-5)
    text = (tmp_path / "trace.json").read_text()
    events = json.loads(text)["traceEvents"]
    assert sum("all_reduce" in x["name"] for x in events) == 4
    assert "down/MatMul" in text and "^" not in text


def test_an_export_has_the_current_weights(sharded, model, tmp_path):
    sharded(X)
    model.get_layer("down").bias.assign([3, 4])
    assert sharded.export(tmp_path / "net.pdx", X) == ["features"]
    np.save(tmp_path / "x.npy", X)
    tool("pd-run", "net.pdx", "--input=x.npy", "--output-dir=.", cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "result_0.npy"), model(X), atol=1e-5)
    np.testing.assert_allclose(pdev.load(tmp_path / "net.pdx")(X), model(X), atol=1e-5)


def test_an_exported_step_goes_on_training(tmp_path):
    total, scale = tf.Variable([1.0, 2.0]), tf.constant([10.0, 100.0])
    step = pdev.Mesh(d=2).shard(lambda x: total.assign_add(x * scale), {0: ("d",)})
    step.export(tmp_path / "step.pdx", ones := np.float32([1, 1]))
    loaded = pdev.load(tmp_path / "step.pdx")
    assert [loaded(ones).tolist() for _ in range(2)] == [[11, 102], [21, 202]]
    assert total.numpy().tolist() == [1, 2]


def test_a_failed_check_names_its_layer():
    def lookup(ids):
        with tf.name_scope("vocabulary"):
            return tf.gather(tf.constant(X), ids)

    with pytest.raises(pdev.FailedCheckError, match="vocabulary/Gather") as caught:
        pdev.Mesh(d=2).shard(lookup)(np.int32([0, 9]))
    assert __file__ in caught.value.location


@pytest.mark.parametrize(
    "options, message",
    [
        ({"layouts": {0: ("d", None, None)}}, "features has 2 dimensions"),
        ({"layouts": {"up/bias": (None, "d")}}, "up/bias has 1 dimension"),
        ({"layouts": {"feature": ("d",)}}, "'feature'.*such as 'up/kernel'"),
        ({"layouts": {0: ("d", "d")}}, "uses the axis 'd' twice"),
        ({"memory_limit": 8}, "the memory limit is 8"),
        ({"memory_limit": "lots"}, "memory_limit="),
    ],
)
def test_errors_speak_of_python(model, options, message):
    with pytest.raises((ValueError, pdev.Error), match=message) as caught:
        pdev.Mesh(d=2).shard(lambda features: model(features), **options)(X)
    assert not re.search("--|pd-compile", str(caught.value))


def test_a_layout_of_a_nest_leaves_its_scalars_whole():
    scaled = pdev.Mesh(d=2).shard(lambda batch: batch["x"] * batch["by"], {0: ("d", None)})
    assert np.array_equal(scaled({"x": X, "by": np.float32(2)}), 2 * X)
    found = {x["name"]: x["layout"] for x in scaled.report().data["arguments"]}
    assert found == {"batch['by']": "[]", "batch['x']": "[d, _]"}


def test_a_call_inside_a_tf_function_is_refused(sharded):
    with pytest.raises(pdev.UnsupportedError, match="inside a tf.function"):
        tf.function(lambda x: sharded(x), autograph=False)(X)


def test_a_tape_never_gives_none_silently(sharded, model):
    x, other = tf.constant(X), tf.Variable(2.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = sharded(x)
        loss, apart = tf.reduce_sum(y), tf.reduce_sum(tf.stop_gradient(y)) * other
    for source in x, model.weights[0].value:
        with pytest.raises(pdev.UnsupportedError, match="gradient cannot pass through predict"):
            tape.gradient(loss, source)
    np.testing.assert_allclose(tape.gradient(apart, other), loss)
    with tape, pytest.raises(pdev.UnsupportedError, match="through place"):
        sharded.place(x)
    with (
        tf.autodiff.ForwardAccumulator(x, x),
        pytest.raises(pdev.UnsupportedError, match="predict"),
    ):
        sharded(x)
