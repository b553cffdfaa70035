"""Each test runs one of the functions below on every rank."""

import sys
from pathlib import Path

import numpy as np
import pdev
import pytest
from clustertest import run_ranks
from programs import STEP

EXAMPLE = Path(__file__).parents[2] / "examples/cluster/resume.py"
SHARE = """func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
  %hundred = arith.constant dense<100> : tensor<2xi32>
  %0 = "tf.FloorDiv"(%hundred, %x) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  %1 = pdev.all_reduce sum %0 : tensor<2xi32>
  return %1 : tensor<2xi32>
}"""


def values(device, tensor):
    return [np.asarray(part.gather()).tolist() for part in device.unpack(tensor)]


def on_ranks_calls_and_failures():
    assert not any("worker" in name for name in pdev.list_devices())
    assert "libpdev_mpi" not in Path("/proc/self/maps").read_text()
    cluster = pdev.join_cluster()
    names = [name for name in pdev.list_devices() if "worker" in name and name.endswith("CPU:0")]
    assert len(names) == len(cluster.tasks) == 3
    device = pdev.ParallelDevice(names[1:])
    share, good = device.replicate(SHARE), device.pack([np.int32([1, 2]), np.int32([4, 5])])
    for _ in range(20):
        with pytest.raises(pdev.FailedCheckError, match="zero.*task:2"):
            share(device.pack([np.int32([1, 1]), np.int32([1, 0])]))
        assert values(device, share(good)) == [[125, 70]] * 2

    first = device.unpack(good)[0]
    if cluster.rank == 1:
        assert np.asarray(first).tolist() == [1, 2]
    else:
        assert "in another task" in repr(first)
        with pytest.raises(pdev.InvalidArgumentError, match="in another task"):
            np.asarray(first)
    assert values(device, device.pack(device.unpack(good)[::-1])) == [[4, 5], [1, 2]]
    assert values(device, device.op("Neg", good)) == [[-1, -2], [-4, -5]]

    with pytest.raises(pdev.InvalidArgumentError, match="the tasks differ in the compiled program"):
        device.replicate(SHARE.replace("100", str(cluster.rank)))(good)
    assert values(device, share(good)) == [[125, 70]] * 2


def on_ranks_tensorflow():
    import tensorflow as tf

    cluster = pdev.join_cluster({"chief": ["a:1"], "worker": ["b:1", "c:1"]})
    assert cluster.tasks[0] == "/job:chief/task:0"
    mesh, total = pdev.Mesh(x=3, devices=cluster.devices()), tf.Variable(np.zeros(5, np.float32))

    def add(x):
        total.assign_add(tf.reduce_sum(x, 0))
        return tf.reduce_sum(total), x * 2

    x = np.arange(20, dtype=np.float32).reshape(4, 5)
    step = mesh.shard(add, layouts=[(0, ("x", None)), (total, ("x",))])
    _, doubled = step(x)
    sum_, _ = step(doubled)
    assert float(sum_) == 3 * x.sum() and np.array_equal(total.numpy(), 3 * x.sum(0))
    assert np.array_equal(doubled.gather(), 2 * x)
    step.verify(x)

    # One task alone leaves the scope, while the others go on to a call or a transfer.
    for count, go_on in enumerate(
        [lambda: step(x), doubled.gather, lambda: pdev.save("total.npz", {"total": total})], 4
    ):
        with pytest.raises((KeyError, pdev.InvalidArgumentError)), pdev.keep_on_devices():
            step(x)
            with pytest.raises(pdev.ScopeError, match="several tasks"):
                total.numpy()
            if cluster.rank == 1:
                raise KeyError("no such batch")
            go_on()
        assert np.array_equal(total.numpy(), count * x.sum(0))

    device, own = pdev.ParallelDevice(cluster.devices()[::-1]), tf.Variable(10)
    device.replicate(own.assign_add)(device.pack([1, 2, 3]))
    assert int(own) == 11
    pdev.save("own.npz", {"own": own})
    assert values(device, pdev.restore("own.npz", device)["own"]) == [11, 12, 13]


def on_ranks_keras():
    import keras

    cluster = pdev.join_cluster()
    x = np.random.default_rng(0).normal(size=(14, 4)).astype(np.float32)

    def train(seed, mesh):
        keras.utils.set_random_seed(seed)
        model = keras.Sequential([keras.layers.Dense(3, "tanh"), keras.layers.Dense(4)])
        model.compile("adam", "mse", metrics=["mae"])
        if mesh:
            mesh.distribute(model)
        logs = model.fit(x, x, 6, epochs=2, verbose=0, validation_data=(x[:6], x[:6])).history
        return *logs.values(), *model.get_weights(), model.predict(x[:6], verbose=0)

    # Each task draws its own weights and its own order, and the first one's count.
    ours = train(cluster.rank, pdev.Mesh(data=3, devices=cluster.devices()))
    for actual, expected in zip(ours, train(0, None), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def on_ranks_whole_steps():
    cluster = pdev.join_cluster()
    device = pdev.ParallelDevice(cluster.devices()[1:])
    # Only one task has a deadline, and no collective tells the other of a failure.
    step = device.replicate(STEP, timeout=0.5 if cluster.rank == 1 else None)
    state = [pdev.Variable(np.int32([0, 0]), device) for _ in range(2)]
    ones = np.int32([1, 1])
    for done in range(1, 3):
        for error, divisors, counts in [
            (pdev.FailedCheckError, [ones, ones - 1], [1, 1]),
            (pdev.DeadlineExceededError, [ones, ones], [1, 2**31 - 1]),
        ]:
            with pytest.raises(error):
                step(device.pack(divisors), device.pack(counts), *state)
        step(ones, 1, *state)
        assert [values(device, x) for x in state] == [[[done, done]] * 2] * 2


def on_ranks_adopting():
    from mpi4py import MPI

    rank = MPI.COMM_WORLD.rank
    part = MPI.COMM_WORLD.Split(rank // 2, -rank)
    cluster = pdev.join_cluster(communicator=part)
    assert (cluster.rank, len(cluster.tasks)) == (part.rank, part.size)
    device = pdev.ParallelDevice(cluster.devices())
    # Each task gives its own component its own value.
    total = device.replicate(SHARE)(np.int32([1, rank + 1]))
    assert values(device, total)[0] == ([200, 150] if rank < 2 else [100, 33])
    assert MPI.COMM_WORLD.allreduce(1) == 3


def on_ranks_raising():
    cluster = pdev.join_cluster()
    device = pdev.ParallelDevice(cluster.devices())
    if cluster.rank == 1:
        raise KeyError("no such batch")
    device.replicate(SHARE)(np.int32([1, 1]))


@pytest.mark.parametrize(
    "name", ["calls_and_failures", "tensorflow", "keras", "whole_steps", "adopting"]
)
def test_on_ranks(name, tmp_path):
    logs = run_ranks(3, [sys.executable, __file__, name], tmp_path)
    assert [status for status, _ in logs] == [0] * 3, "\n".join(text for _, text in logs)


def test_an_exception_reaches_the_others(tmp_path):
    (status, text), _ = run_ranks(2, [sys.executable, __file__, "raising"], tmp_path)
    assert status == 1 and text.endswith("KeyError: 'no such batch' (on /job:worker/task:1)")


def test_the_example_resumes_on_more_tasks(tmp_path):
    unbroken = run_ranks(2, [sys.executable, EXAMPLE, "whole.npz"], tmp_path)[0]
    shorter = EXAMPLE.read_text().replace("= 200,", "= 70,").replace("__file__", repr(str(EXAMPLE)))
    (tmp_path / "shorter.py").write_text(shorter)
    run_ranks(2, [sys.executable, "shorter.py", "saved.npz"], tmp_path)
    assert np.load(tmp_path / "saved.npz")["step"] == 60
    assert run_ranks(3, [sys.executable, EXAMPLE, "saved.npz"], tmp_path)[0] == unbroken
    weights = [np.load(tmp_path / name)["weights"] for name in ("saved.npz", "whole.npz")]
    np.testing.assert_allclose(*weights, atol=1e-6)


def test_saved_replicas(device, tmp_path):
    file = tmp_path / "saved.npz"
    pdev.save(file, {"same": device.broadcast(1.5), "own": device.pack([1, 2]), "layer/é": [[3]]})
    restored = pdev.restore(file, device)
    assert {name: values(device, x) for name, x in restored.items()} == {
        "same": [1.5, 1.5],
        "own": [1, 2],
        "layer/é": [[[3]], [[3]]],
    }
    with pytest.raises(pdev.InvalidArgumentError, match="2 components that differ"):
        pdev.restore(file)


if __name__ == "__main__":
    globals()[f"on_ranks_{sys.argv[1]}"]()
