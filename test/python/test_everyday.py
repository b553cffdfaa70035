"""Printing, lookups, and results as arrays."""

import contextlib
import sys
from types import SimpleNamespace

import keras
import numpy as np
import pdev
import pytest
import tensorflow as tf
from pdtest import random

X = random(4, 6)


@pytest.mark.parametrize("kind", ["CPU", "SIMGPU"])
def test_print_is_once_and_as_in_tensorflow(kind, capfd):
    total = tf.Variable(0.5)

    def talk(x):
        tf.print("x:", x, {"big": tf.range(100)}, x > 0, summarize=2)
        for i in tf.range(2):
            tf.print("{}", i, total.assign_add(1), tf.cast(i - 1, tf.uint8), sep="|", end=";\n")
        return x

    tf.function(talk)(X)
    expected = capfd.readouterr().err
    total.assign(0.5)
    pdev.Mesh(d=2, devices=[f"{kind}:0", f"{kind}:1"]).shard(talk, {0: ("d",)}, strict=True)(X)
    # TensorFlow does not order the first line and the loop.
    assert sorted(capfd.readouterr().err.splitlines()) == sorted(expected.splitlines())
    assert "{}|0|1.5|255;\n" in expected


def test_a_function_that_only_prints(device, capfd):
    @device.replicate
    def say(x):
        tf.print(x, output_stream=sys.stdout)

    for _ in range(2):
        say(device.pack([1, 2]))
    assert sorted(capfd.readouterr().out.split()) == ["1", "1", "2", "2"]


def test_gather_nd_keeps_the_split_of_its_batch():
    def pick(x, ids):
        with tf.GradientTape() as tape:
            tape.watch(x)
            picked = tf.gather_nd(x, ids, batch_dims=1) ** 2
        return picked, tape.gradient(picked, x)

    x, ids = tf.constant(random(5, 3, 4, 2)), np.arange(30).reshape(5, 3, 2) % 3
    sharded = pdev.Mesh(d=2).shard(pick, {0: ("d",)}, strict=True)
    for actual, expected in zip(sharded(x, ids), pick(x, ids), strict=True):
        np.testing.assert_allclose(actual, expected, 1e-6)
    assert sharded.report().data["collectives"] == []


def test_integer_lookup_tables():
    lookup = keras.layers.IntegerLookup(vocabulary=[12, -7, 2**40, 5])
    pairs = tf.lookup.KeyValueTensorInitializer(np.int32([3, 1]), np.float32([0.5, -2]))
    table = tf.lookup.StaticHashTable(pairs, 9.0)

    def find(ids):
        return lookup(ids), table.lookup(tf.cast(ids, tf.int32)), table.size()

    ids = np.int64([[12, 1], [2**40, 3], [-7, 5], [-8, 99]])
    found = pdev.Mesh(d=2).shard(find, {0: ("d",)}, strict=True)(ids)
    assert [x.tolist() for x in found] == [x.numpy().tolist() for x in find(ids)]
    mutable = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, 0)
    with pytest.raises(TypeError, match="mutable"):
        pdev.Mesh(d=2).shard(lambda x: mutable.lookup(x))(ids)


def test_results_behave_as_arrays():
    y = pdev.Mesh(d=2).shard(lambda x: x, {0: ("d",)})(X)
    for use in [
        lambda x: (1 - x) * 2 + x @ X.T @ x / abs(x) ** 2,
        lambda x: (x > 0) & (x != X[0]) | (x == X),
        lambda x: x[1:, ::-1][x[1:, 0] > 0],
        lambda x: [len(x), x[0, 1].item(), x.mean(), *map(sum, x)],
        lambda x: tf.constant(X) + tf.convert_to_tensor(x),
    ]:
        assert np.array_equal(use(y), use(X))
    loss = pdev.tensor(0.25)
    assert f"{loss:.1%}" == "25.0%" and loss.item() == 0.25 and loss < 1 and min(loss, 3) is loss
    with pytest.raises(TypeError):
        y[0] = 1


class GpuTensor:
    """Stands for another library's. `check` gets the stream that it is asked for."""

    def __init__(self, values, check):
        self.own, self.check = pdev.tensor(values, device="SIMGPU:1"), check

    def __dlpack_device__(self):
        return self.own.__dlpack_device__()

    def __dlpack__(self, stream=None, **options):
        self.check(stream)
        return self.own.__dlpack__(**options)


def test_tensorflow_exports_from_a_gpu_without_a_stream():
    streams = []
    value = GpuTensor([1.0, 2.0], streams.append)
    value.dtype = tf.float32
    assert pdev.Mesh(d=2).shard(lambda x: x + 1)(pdev.from_dlpack(value)).numpy().tolist() == [2, 3]
    assert streams == [None]


def test_pytorch_exports_from_its_current_gpu(monkeypatch):
    current, seen = [0], []

    @contextlib.contextmanager
    def device(index):
        current.append(index)
        yield
        current.pop()

    cuda = SimpleNamespace(device=device)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, is_tensor=lambda x: True))
    value = GpuTensor([1.0, 2.0], lambda stream: seen.append((current[-1], stream)))
    assert pdev.from_dlpack(value).numpy().tolist() == [1, 2]
    assert seen == [(1, 1)] and current == [0]
