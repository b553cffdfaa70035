"""A captured tf.Variable has one value, whoever reads or writes it."""

import contextlib
import gc
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import keras
import numpy as np
import pdev
import pytest
import tensorflow as tf

X = np.float32([[1, 2, 3, 4], [5, 6, 7, 8]])


def replicas(device, tensor):
    return [np.asarray(x).tolist() for x in device.unpack(tensor)]


@pytest.fixture
def placements(monkeypatch):
    """The indices of the arguments that have been put on the devices."""
    indices = []
    for name in "place_argument", "place_tensor":
        original = getattr(pdev._native.Executable, name)

        def place(self, index, value, original=original):
            indices.append(index)
            return original(self, index, value)

        monkeypatch.setattr(pdev._native.Executable, name, place)
    return indices


@pytest.fixture(scope="module")
def meshes():
    """A variable, and functions that write and read it in several layouts."""
    v = tf.Variable(np.zeros((5, 4), np.float32))

    def write(x):
        v.assign_add(tf.debugging.check_numerics(tf.reduce_sum(x, 0), "x") + tf.zeros((5, 1)))

    def read():
        return v + 0

    two, three = pdev.Mesh(a=2), pdev.Mesh(b=3, devices=["CPU:1", "SIMGPU:0", "CPU:2"])
    plans = [(two, ()), (two, ("a",)), (two, (None, "a")), (three, ("b",))]
    writers = [mesh.shard(write, [(v, layout)]) for mesh, layout in plans]
    readers = [mesh.shard(read, [(v, layout)]) for mesh, layout in plans]
    return v, [two, three], writers, readers


@pytest.mark.parametrize("seed", range(int(os.environ.get("PDEV_CASES", "4"))))
def test_any_order_of_reads_and_writes(meshes, seed, tmp_path):
    v, groups, writers, readers = meshes
    draw = random.Random(seed + int(os.environ.get("PDEV_SEED", "0")))
    expected = v.numpy()
    # Values that were read must never change.
    kept = []
    checkpoint, saved = tf.train.Checkpoint(v=v), None
    add, add_by_xla = (tf.function(v.assign_add, jit_compile=jit) for jit in (False, True))
    read_in_graph = tf.function(lambda: v * 1)

    def call():
        draw.choice(writers)(X)
        return expected + X.sum(0)

    def fail():
        with pytest.raises(pdev.FailedCheckError):
            draw.choice(writers)(X * np.float32([1, 1, 1, np.nan]))

    def call_in_scope():
        with contextlib.suppress(KeyError), pdev.keep_on_devices():
            call(), fail(), call()
            np.testing.assert_array_equal(draw.choice(readers)(), expected + 2 * X.sum(0))
            if draw.random() < 0.5:
                raise KeyError
        return expected + 2 * X.sum(0)

    def assign():
        value = np.full((5, 4), draw.randrange(9), np.float32)
        v.assign(value)
        return value

    def increment():
        draw.choice([v.assign_add, add, add_by_xla])(tf.ones((5, 4)))
        return expected + 1

    def scatter():
        row = draw.randrange(5)
        v.scatter_add(tf.IndexedSlices(X[:1], [row]))
        return expected + np.eye(5, dtype=np.float32)[:, [row]] * X[0]

    def save_or_restore():
        nonlocal saved
        if saved:
            (path, value), saved = saved, None
            checkpoint.read(path)
            return value
        saved = checkpoint.write(str(tmp_path / "checkpoint")), expected
        return None

    def save_by_pdev():
        pdev.save(tmp_path / "v.npz", {"v": v})
        return np.load(tmp_path / "v.npz")["v"]

    def read():
        ways = [v.read_value, read_in_graph, lambda: tf.gather(v, tf.range(5)), save_by_pdev]
        kept.append((draw.choice(ways + readers)(), expected))

    def synchronize():
        mesh = draw.choice(groups)
        draw.choice([mesh.write_back, mesh.reload])()

    actions = [call, call, fail, call_in_scope, assign, increment, scatter, save_or_restore]
    for action in draw.choices([*actions, *[read] * 5, synchronize], k=200):
        if (value := action()) is not None:
            expected = value
    for value, then in [*kept, (v, expected)]:
        np.testing.assert_array_equal(np.asarray(value), then)


def test_every_way_to_save_a_model(tmp_path):
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
    model.save_weights(tmp_path / "first.weights.h5")
    optimizer = keras.optimizers.SGD(0.01)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(x) ** 2)
        optimizer.apply(tape.gradient(loss, model.weights), model.weights)
        return loss

    train = pdev.Mesh(d=2).shard(step, {0: ("d",)})
    first = float(train(X))
    optimizer.learning_rate = 0.0
    loss = float(train(X))
    assert loss < first and float(train(X)) == loss

    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "exported", verbose=False)
    exported = tf.saved_model.load(tmp_path / "exported")
    for saved in keras.models.load_model(tmp_path / "model.keras"), exported.serve:
        assert np.mean(saved(X) ** 2) == pytest.approx(loss, 1e-5)
    model.load_weights(tmp_path / "first.weights.h5")
    assert float(train(X)) == first


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "bfloat16", "float64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 100_000)])
def test_types_and_sizes(dtype, shape):
    value = tf.cast(tf.reshape(tf.range(np.prod(shape, dtype=int)) % 3 + 1, shape), dtype)
    v = tf.Variable(tf.zeros_like(value))
    layouts = [(v, (None, "d"))] if shape else None
    pdev.Mesh(d=3).shard(lambda x: v.assign(x), layouts)(value)
    np.testing.assert_array_equal(v.numpy(), value.numpy(), strict=True)


def test_a_variable_that_changes_its_shape():
    v = tf.Variable([1.0], shape=[None])
    total = pdev.Mesh(d=2).shard(lambda: tf.reduce_sum(v))
    assert float(total()) == 1
    v.assign([2, 3])
    assert float(total()) == 5


def test_a_new_context_and_a_dropped_mesh_lose_nothing():
    v = tf.Variable(0)
    before = pdev.Mesh(d=2).shard(lambda: v.assign_add(1))
    before()
    pdev.configure()
    pdev.Mesh(d=2).shard(lambda: v.assign_add(10))()
    gc.collect()
    assert (int(v), int(before()), int(v)) == (11, 12, 12)


def test_an_unchanged_variable_is_placed_once(placements):
    table, count = tf.Variable(X), tf.Variable(0)
    mesh = pdev.Mesh(d=2)
    look_up = mesh.shard(lambda i: tf.gather(table, i) * tf.cast(count.assign_add(1), "float32"))
    for step, size in enumerate([1, 1, 3, 1], 1):
        assert np.asarray(look_up(np.ones(size, np.int32)))[0, 0] == 5 * step
        # After this, TensorFlow copies the table on each read.
        tf.gather(table, [0])
    assert len(placements) == 2


def test_variables_are_read_again_only_after_tensorflow_has_run(monkeypatch):
    v = tf.Variable(1.0)
    read = pdev.Mesh(a=2).shard(lambda: v + 0)
    read()
    checks, now, original = [], [0], pdev._native.find_moved
    monkeypatch.setattr(pdev._native, "find_moved", lambda *a: checks.append(0) or original(*a))
    monkeypatch.setattr(pdev._eager, "time", SimpleNamespace(monotonic=lambda: now[0]))
    assert [float(read()) for _ in range(3)] == [1, 1, 1] and len(checks) == 1

    # A function that is still running has written it.
    @tf.function
    def write_twice():
        seen = []
        for value in 2.0, 3.0:
            with tf.control_dependencies(seen):
                written = v.assign(value)
            with tf.control_dependencies([written]):
                seen.append(tf.numpy_function(lambda: np.float32(read()), [], tf.float32))
        return seen

    assert list(map(float, write_twice())) == [2, 3]

    # A dataset's thread writes it, and no op waits for that.
    start, done = threading.Event(), threading.Event()

    def wait_and_write(index):
        if index == 1:
            is_due = tf.numpy_function(lambda: start.wait(60), [], tf.bool)
            with tf.control_dependencies([v.assign(4 * tf.cast(is_due, tf.float32))]):
                tf.numpy_function(done.set, [], [])
        return index

    items = iter(tf.data.Dataset.range(2).map(wait_and_write).prefetch(2))
    next(items)
    assert float(read()) == 3
    start.set()
    assert done.wait(60)
    now[0] += 1
    assert float(read()) == 4


def test_replicas_that_differ(device, tmp_path):
    total = tf.Variable([1.0, 2.0], name="total")
    x = device.pack([np.float32([0, 0]), np.float32([2, 2])])
    device.replicate(lambda x: total.assign_add(x))(x)
    # Neither dropping the function nor reading the variable may lose the second replica.
    gc.collect()
    assert tf.gather(total, [0, 1]).numpy().tolist() == [1, 2]
    assert np.asarray(pdev.Mesh(d=2).shard(lambda: total + 0)()).tolist() == [1, 2]
    device.reload()
    read = device.replicate(lambda: total + 0)
    assert replicas(device, read()) == [[1, 2], [3, 4]]
    pdev.save(tmp_path / "all.npz", {"total": total})
    assert replicas(device, pdev.restore(tmp_path / "all.npz", device)["total"]) == [[1, 2], [3, 4]]

    # An assignment reaches all, even one of the value that TensorFlow shows.
    total.assign([1, 2])
    assert replicas(device, read()) == [[1, 2], [1, 2]]


def test_choosing_a_replica(device):
    total = tf.Variable(0, name="total")
    step = device.replicate(lambda x: total.assign_add(x))
    x = device.pack([1, 2])
    step(x)
    device.write_back(component=1)
    assert int(total) == 2
    with pytest.warns(UserWarning, match="disagree on total"):
        step.write_back()
    assert (int(total), replicas(device, step(x))) == (1, [2, 4])
    with pytest.raises(ValueError, match="no component 2 among 2"):
        device.write_back(component=2)
    device.write_back(component=1)
    device.reload(total)
    assert replicas(device, step(x)) == [5, 6]


def test_the_scope_has_no_stale_reads_or_lost_writes(tmp_path):
    v, rate = tf.Variable([0.0], name="weight"), tf.Variable(1.0)
    mesh = pdev.Mesh(d=2)
    step = mesh.shard(lambda: v.assign_add([rate]))
    read_in_graph = tf.function(lambda: v + 0)
    read_in_graph()

    def read_on_a_thread():
        with ThreadPoolExecutor() as pool:
            return pool.submit(read_in_graph).result()

    def read_from_a_checkpoint():
        path = tf.train.Checkpoint(v=v).write(str(tmp_path / "checkpoint"))
        return tf.train.load_variable(path, "v/.ATTRIBUTES/VARIABLE_VALUE")

    reads = [v.numpy, lambda: tf.add(v, 0), lambda: tf.stack([v, v])[1], lambda: tf.gather(v, [0])]
    with pdev.keep_on_devices():
        for count, read in enumerate(
            [*reads, read_from_a_checkpoint, read_in_graph, read_on_a_thread], 1
        ):
            step()
            assert np.array_equal(read(), [count])
        step()
        v.assign_sub([7])
        rate.assign(10)
        step()
        pdev.save(tmp_path / "v.npz", {"v": v})
        assert np.load(tmp_path / "v.npz")["v"] == 11
        mesh.write_back()
        assert v.numpy() == 11
        v.assign([100])
        step()
    assert v.numpy() == read_in_graph().numpy() == 110


@pytest.mark.parametrize("scope", [contextlib.nullcontext, pdev.keep_on_devices])
def test_a_signal_handler_never_sees_half_a_step(scope):
    counters = [tf.Variable(tf.zeros(1000, tf.int32)) for _ in range(30)]
    step = pdev.Mesh(d=2).shard(lambda: [v.assign_add(tf.ones_like(v)) for v in counters][0][0])
    step()
    main, is_armed = threading.get_ident(), False

    def stop(*_):
        if is_armed:
            raise TimeoutError

    previous = signal.signal(signal.SIGUSR1, stop)
    try:
        for trial in range(40):
            timer = threading.Timer(trial * 1e-4, signal.pthread_kill, (main, signal.SIGUSR1))
            with pytest.raises(TimeoutError), scope():
                is_armed = True
                timer.start()
                while True:
                    step()
            is_armed = False
            timer.join()
            assert len(np.unique([v.numpy() for v in counters])) == 1
            assert not pdev._runtime.Runtime.variable_lock._is_owned()
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert counters[0][0] > 1


@pytest.mark.parametrize("kind", ["CPU", "SIMGPU"])
def test_a_failed_check_on_one_piece_changes_none(kind):
    v, steps = tf.Variable(np.zeros(4, np.float32)), tf.Variable(0)

    def step(x):
        steps.assign_add(1)
        v.assign_sub(tf.debugging.check_numerics(x * 2, "gradient"))

    train = pdev.Mesh(d=2, devices=[f"{kind}:0", f"{kind}:1"]).shard(step, {0: ("d",)})
    for done, bad in enumerate([0, 3] * 5, 1):
        with pytest.raises(pdev.FailedCheckError):
            train(np.where(np.arange(4) == bad, np.float32("nan"), np.float32(1)))
        train(np.ones(4, np.float32))
        assert (v.numpy().tolist(), int(steps)) == ([-2 * done] * 4, done)


def test_an_unloaded_program_goes_on_with_its_random_numbers(monkeypatch):
    monkeypatch.setattr(pdev._dispatch, "_MOST_LOADED", 1)
    traces = []

    def draw(x):
        traces.append(x.shape)
        return tf.raw_ops.RandomUniform(shape=x.shape, dtype=tf.float32, seed=1, seed2=2)

    ours, theirs = pdev.Mesh(d=2).shard(draw), tf.function(draw)
    inputs = [np.zeros(size) for size in (2, 3, 2, 3)]
    drawn = [np.asarray(ours(x)).tolist() for x in inputs]
    assert len(traces) == 4
    assert drawn == [theirs(x).numpy().tolist() for x in inputs]


def test_another_mesh_sees_the_replica_that_was_chosen():
    v, device = tf.Variable(0.0), pdev.ParallelDevice(["CPU:0", "CPU:1"])
    read = pdev.Mesh(d=3).shard(lambda: v + 0)
    device.replicate(v.assign_add)(device.pack([1.0, 2.0]))
    assert float(read()) == 1
    device.write_back(component=1)
    assert float(read()) == float(v) == 2


def test_a_slice_of_its_own_value_is_an_assignment():
    v = tf.Variable(tf.ones((4, 16)), shape=[None, 16])
    total = pdev.Mesh(d=2).shard(lambda: tf.reduce_sum(v))
    assert float(total()) == 64
    v.assign(v[:2])
    assert float(total()) == 32


def test_a_deadline_ends_work_of_dynamic_size_after_a_write():
    v = tf.Variable(0.0)

    def step(count):
        row = tf.range(count, dtype=tf.float32)
        return tf.reduce_sum(tf.tanh(row[:, None] * v.assign_add(1.0) + row))

    function = pdev.Mesh(d=1).shard(step, timeout=0.2)
    function(np.int32(4))
    with pytest.raises(pdev.DeadlineExceededError):
        function(np.int32(150_000))
    assert float(v) == 1
