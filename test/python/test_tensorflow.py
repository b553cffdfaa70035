import gc
import inspect
import re
import subprocess
import sys
import weakref
from pathlib import Path

import keras
import numpy as np
import pdev
import pytest
import tensorflow as tf

ROOT = Path(__file__).parents[2]
X = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)


def assert_close(actual, expected):
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), 1e-5, 1e-5)


@pytest.fixture
def model():
    layers = [keras.layers.Dense(5, "tanh"), keras.layers.Dense(2)]
    return keras.Sequential([keras.Input((4,)), *layers])


def test_a_keras_model_on_uneven_batches(device, model):
    first, second = device.unpack(device.replicate(model)(device.pack([X[:4], tf.constant(X[4:])])))
    assert_close(np.concatenate([first, second]), model(X))
    assert_close(tf.experimental.dlpack.from_dlpack(first.__dlpack__()), first)


def test_it_traces_once_for_each_signature(device):
    traces = []

    @device.replicate
    def step(inputs, scale=2):
        traces.append(scale)
        total = inputs["x"][0] * scale
        if tf.reduce_sum(inputs["y"]) > 0:
            total += tf.constant(X[0])
        return {"total": total, "rest": (None, inputs["y"])}

    inputs = device.pack([{"x": [X], "y": 1}, {"x": [-X], "y": -1}])
    for scale in 2, 3, 2:
        first, second = device.unpack(step(inputs, scale=scale))
        assert_close(first["total"], X * scale + X[0])
        assert_close(second["total"], -X * scale)
        assert second["rest"][0] is None and int(second["rest"][1]) == -1
    assert traces == [2, 3]


def test_variables_go_with_their_owners(device):
    class Counter:
        def __init__(self):
            self.count = tf.Variable(0)

        @device.replicate
        def add(self, x):
            return self.count.assign_add(x)

    counter = Counter()
    assert int(counter.add(2).components[1]) == 2
    alive = weakref.ref(counter.count)
    del counter
    gc.collect()
    assert alive() is None


def test_what_tensorflow_cannot_give(device):
    made = []

    def double(x):
        made[:] = made or [tf.Variable(x * 2)]
        return made[0] + x

    with pytest.raises(ValueError, match="has no value"):
        device.replicate(double)(np.float32(1))
    with pytest.raises(TypeError, match="cannot hold"):
        pdev.tensor(tf.constant("text"))


def test_a_variable_as_an_argument_that_is_only_assigned(device):
    a, b = tf.Variable(0), tf.Variable(0)

    @device.replicate
    def store(variable, x):
        variable.assign(x, read_value=False)

    store(a, np.int32(1)), store(b, np.int32(2))
    assert (int(a), int(b)) == (1, 2)


def test_collectives_and_a_failure_between_them(device):
    @device.replicate
    def mean(x):
        return tf.raw_ops.CollectiveReduceV2(
            input=x,
            group_size=2,
            group_key=1,
            instance_key=1,
            ordering_token=[],
            merge_op="Add",
            final_op="Div",
        )

    with pytest.raises(pdev.Error, match="shape"):
        mean(device.pack([X[:1], X]))
    assert_close(device.unpack(mean(device.pack([X, 3 * X]))), [2 * X] * 2)


@pytest.mark.parametrize("strategy", ["data", "weights", "auto"])
def test_sharded_training(model, strategy):
    def make_step(model):
        optimizer = keras.optimizers.SGD(0.1, momentum=0.9)

        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(model(x) ** 2)
            optimizer.apply(tape.gradient(loss, model.weights), model.weights)
            return loss

        return step

    twin = keras.models.clone_model(model)
    twin.set_weights(model.get_weights())
    layouts = {"data": {0: ("m",)}, "weights": [(model.weights[0], (None, "m"))], "auto": "auto"}
    mesh = pdev.Mesh(m=2)
    train, plain = mesh.shard(make_step(model), layouts[strategy]), make_step(twin)
    # It wants the weights in another layout.
    predict = mesh.shard(model, [(model.weights[0], ("m", None))])
    for _ in range(3):
        assert_close(train(X), plain(X))
        assert_close(predict(X), twin(X))
    train.verify(X)
    assert strategy == "auto" or "all_reduce" in train.report().text
    for actual, expected in zip(model.weights, twin.weights, strict=True):
        assert_close(actual, expected)


def test_errors_point_at_the_python_line(device):
    def look_up(index):
        return tf.gather(X, index)

    with pytest.raises(pdev.FailedCheckError, match=r"9 is not in \[0, 6\).*CPU:1") as caught:
        device.replicate(look_up)(device.pack([1, 9]))
    assert caught.value.location.startswith(f"{__file__}:{inspect.getsourcelines(look_up)[1] + 1}:")
    with pytest.raises(pdev.InvalidArgumentError, match="tf.Betainc") as caught:
        device.replicate(lambda x: tf.math.betainc(x, x, x))(X[:4])
    assert caught.value.location.startswith(__file__)


def test_verify_names_the_op_that_differs():
    total = pdev.Mesh(m=2).shard(lambda x: tf.reduce_sum(x), {0: ("m",)})
    with pytest.raises(pdev.FailedCheckError, match="inf for .*first op that differs"):
        total.verify(np.float32([-3e38, 0, 3e38, 3e38]))


def test_verify_passes_dropout_and_adam_on_a_bias_before_batch_normalization():
    layers = keras.layers
    stack = [layers.Dense(16), layers.BatchNormalization(), layers.ReLU(), layers.Dense(3)]
    model, optimizer = keras.Sequential([keras.Input((8,)), *stack]), keras.optimizers.Adam()

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(tf.nn.dropout(x, 0.25), training=True) ** 2)
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    x = np.random.default_rng(0).normal(size=(64, 8)).astype(np.float32)
    pdev.Mesh(m=2).shard(step, {0: ("m",)}).verify(x)


def test_saved_models(device, model, tmp_path):
    model.export(tmp_path / "keras", verbose=False)
    loaded = pdev.load(tmp_path / "keras")
    assert_close(loaded(X)["output_0"], model(X))
    assert_close(pdev.Mesh(d=3).shard(loaded, {0: ("d",)})(X)["output_0"], model(X))

    module = tf.Module()
    module.count = tf.Variable(10)
    module.add = tf.function(module.count.assign_add, input_signature=[tf.TensorSpec([], tf.int32)])
    module.get = tf.function(lambda: module.count + 0, input_signature=[])
    tf.saved_model.save(module, tmp_path / "module", signatures={})
    add = device.replicate(tmp_path / "module", function="add")
    add(device.device_ids)
    assert [int(x) for x in device.unpack(add(device.device_ids))] == [10, 12]
    assert [int(x) for x in device.unpack(device.replicate(add, function="get")())] == [10, 12]
    with pytest.raises(ValueError, match="choose a function"):
        pdev.load(tmp_path / "module")
    with pytest.raises(FileNotFoundError, match="no SavedModel"):
        pdev.load(tmp_path)


I32 = np.int32
IMAGE = X.reshape(1, 3, 4, 2)
WINDOW = {"strides": [1, 1, 1, 1], "padding": "SAME"}
OPS = {
    "ArgMax": ({"input": X, "dimension": I32(1)}, {}),
    "Cast": ({"x": X}, {"DstT": "int32"}),
    "ConcatV2": ({"values": [X, X[:1]], "axis": I32(0)}, {}),
    "Bitcast": ({"input": X}, {"type": tf.int8}),
    "BroadcastArgs": ({"s0": np.int64([2, 1]), "s1": np.int64([3])}, {}),
    "Conv2DBackpropFilter": (
        {"input": IMAGE, "filter_sizes": I32([2, 2, 2, 2]), "out_backprop": IMAGE},
        WINDOW,
    ),
    "DynamicPartition": ({"data": X, "partitions": I32([0, 1, 1, 2, 0, 0])}, {"num_partitions": 3}),
    "Fill": ({"dims": I32([2, 3]), "value": np.uint8(200)}, {}),
    "GatherV2": ({"params": X, "indices": I32([3, 0]), "axis": I32(1)}, {}),
    "Identity": ({"input": X > 0}, {}),
    "Less": ({"x": X, "y": X[0]}, {}),
    "OneHot": (
        {"indices": I32([1]), "depth": I32(3), "on_value": X[0, 0], "off_value": X[0, 1]},
        {},
    ),
    "Pad": ({"input": X, "paddings": I32([[1, 0], [0, 2]])}, {}),
    "Reshape": ({"tensor": X, "shape": I32([-1, 3])}, {}),
    "ResizeBicubic": ({"images": IMAGE.astype(np.float64), "size": I32([5, 3])}, {}),
    "Shape": ({"input": X}, {"out_type": tf.int64}),
    "StatelessRandomNormal": ({"shape": I32([3]), "seed": I32([1, 2])}, {}),
    "StridedSlice": ({"input": X, "begin": I32([4]), "end": I32([0]), "strides": I32([-2])}, {}),
    "TopKV2": ({"input": X, "k": I32(2)}, {}),
    "Transpose": ({"x": IMAGE, "perm": I32([3, 0, 2, 1])}, {}),
    "UniqueWithCounts": ({"x": I32([4, 1, 4])}, {"out_idx": tf.int64}),
    "Unpack": ({"value": X}, {"num": 4, "axis": 1}),
    "Where": ({"condition": X > 0}, {}),
}


@pytest.mark.parametrize("name", OPS)
def test_single_ops_match(name):
    inputs, attributes = OPS[name]
    actual = tf.nest.flatten(pdev.op(name, *inputs.values(), **attributes))
    expected = tf.nest.flatten(
        getattr(tf.raw_ops, name)(**tf.nest.map_structure(tf.constant, inputs), **attributes)
    )
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.numpy().dtype, tuple(theirs.shape))
        assert_close(ours, theirs)


def test_the_digits_example():
    done = subprocess.run([sys.executable, ROOT / "examples/digits/train.py"], capture_output=True)
    assert b"100 losses are within" in done.stdout, done.stderr.decode()
    assert b"100/100" in done.stderr
    assert float(re.search(rb"accuracy ([\d.]+)", done.stdout)[1]) > 85


@pytest.mark.parametrize(
    "page",
    ["README.md"]
    + [f"docs/{x}.md" for x in ("python", "keras", "pipelines", "tensorflow", "stablehlo")],
)
def test_the_examples_in_the_docs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_the_cache_serves_a_function_whatever_was_traced_before(tmp_path, monkeypatch):
    monkeypatch.setenv("PDEV_CACHE_DIR", str(tmp_path))

    @tf.custom_gradient
    def double(x):
        return 2 * x, lambda gradient: 2 * gradient

    for _ in range(2):
        layer = keras.layers.Dense(4, kernel_initializer="identity")
        inner = tf.function(layer)

        def function(x, inner=inner):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = double(inner(x))
                y = tf.cond(y[0, 0] > 0, lambda: 3 * y, lambda: y)
                z = tf.while_loop(lambda i, _: i < 2, lambda i, z: (i + 1, z + y), (0, y))[1]
            return tape.gradient(z, x)

        inner(np.ones((2, 4), np.float32))
        sharded = pdev.Mesh(d=2).shard(function, {0: ("d",)})
        assert np.all(np.asarray(sharded(np.ones((2, 4), np.float32))) == 18)
        assert sharded.report().data["function"] == "function"
        assert len(list(tmp_path.glob("*.reply"))) == 1
