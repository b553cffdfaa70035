# RUN: %pytest %s
"""The usual strategies follow from layouts alone, and really split the work."""

import numpy as np
import pytest
from pdtest import error, random
from shardtest import Variable, plan, run_with_report, split, trace


def weights(*shapes):
    return [random(*shape, seed=k) / np.float32(shape[0]) for k, shape in enumerate(shapes)]


def feed_forward(tf, x, up, up_bias, down, down_bias):
    hidden = tf.Relu(tf.BiasAdd(tf.MatMul(x, up), up_bias))
    return tf.BiasAdd(tf.MatMul(hidden, down), down_bias)


def cnn(tf, x, kernel, bias, head):
    x = tf.Relu(tf.BiasAdd(tf.Conv2D(x, kernel, strides=[1, 1, 1, 1], padding="SAME"), bias))
    x = tf.MaxPool(x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")
    return tf.Softmax(tf.MatMul(tf.Reshape(x, [12, -1]), head))


def attention(tf, x, q, k, v, out):
    rows = tf.Reshape(x, [-1, 16])
    q, k, v = (
        tf.Transpose(tf.Reshape(tf.MatMul(rows, w), [12, 5, 4, 4]), [0, 2, 1, 3]) for w in (q, k, v)
    )
    mixed = tf.BatchMatMulV2(tf.Softmax(tf.BatchMatMulV2(q, k, adj_y=True)), v)
    return tf.MatMul(tf.Reshape(tf.Transpose(mixed, [0, 2, 1, 3]), [-1, 16]), out)


MODELS = {
    feed_forward: [random(12, 16), *weights((16, 64), (64,), (64, 16), (16,))],
    cnn: [random(12, 6, 6, 3), *weights((3, 3, 3, 8), (8,), (72, 10))],
    attention: [random(12, 5, 16), *weights(*[(16, 16)] * 4)],
}


def one_device(model, inputs):
    return run_with_report(trace(model, *inputs), *inputs)[1]


@pytest.mark.parametrize("devices", [2, 3, 4])
@pytest.mark.parametrize("model", MODELS)
def test_batch_inference_needs_no_collective(model, devices):
    inputs = MODELS[model]
    report = split(model, inputs, plan(f"x={devices}", "x" + ",_" * (inputs[0].ndim - 1)))
    share = one_device(model, inputs)["flops_per_device"][0] / devices
    assert report.kinds == []
    assert report["flops_per_device"] == pytest.approx([share] * devices, rel=0.01)


@pytest.mark.parametrize("mesh, rows", [("m=4", None), ("m=3", None), ("d=2,m=2", "d,_")])
def test_columns_then_rows_need_one_all_reduce(mesh, rows):
    report = split(feed_forward, MODELS[feed_forward], plan(mesh, rows, "_,m"))
    assert report.kinds == ["all_reduce"] and report["collectives"][0]["axes"] == ["m"]
    assert report.layouts("arguments")[1:] == ["[_, m]", "[m]", "[m, _]", "[_]"]


def test_heads_need_one_all_reduce():
    report = split(attention, MODELS[attention], plan("m=2", None, "_,m"))
    assert report.kinds == ["all_reduce"]
    assert report.layouts("arguments")[1:] == ["[_, m]"] * 3 + ["[m, _]"]


LAYERS, WIDTH = 8, 96


def training_step(tf, x, *state):
    """Least squares through tanh layers, with momentum."""
    layers, velocities = state[:LAYERS], state[LAYERS:]
    values, activations = [tf.ReadVariableOp(w) for w in layers], [x]
    for w in values:
        activations.append(tf.Tanh(tf.MatMul(activations[-1], w)))
    delta = activations[-1]
    for k in reversed(range(LAYERS)):
        delta = tf.TanhGrad(activations[k + 1], delta)
        gradient = tf.MatMul(activations[k], delta, transpose_a=True)
        delta = tf.MatMul(delta, values[k], transpose_b=True)
        tf.ResourceApplyKerasMomentum(layers[k], velocities[k], 0.01, gradient, 0.9, out=[])
    return tf.Mean(tf.Square(activations[-1]), [0, 1])


STATE = [w.view(Variable) for w in weights(*[(WIDTH, WIDTH)] * (2 * LAYERS))]
STEP = [random(8, WIDTH), *STATE]


def test_data_parallel_training_only_sums_gradients():
    report = split(training_step, STEP, plan("d=4", "d,_"))
    assert set(report.kinds) == {"all_reduce"}
    assert sum(c["bytes"] for c in report["collectives"]) == LAYERS * STATE[0].nbytes + 4


@pytest.mark.parametrize("devices", [2, 4])
def test_fully_sharded_weights_split_the_memory(devices):
    report = split(training_step, STEP, plan(f"d={devices}", *["d,_"] * (1 + LAYERS)))
    assert report.layouts("arguments") == ["[d, _]"] * len(STEP)
    assert report.kinds.count("reduce_scatter") == LAYERS
    gathers = [c["bytes"] for c in report["collectives"] if c["kind"] == "all_gather"]
    assert set(gathers) == {STATE[0].nbytes}
    # Beside its share, a device holds one whole layer, a packed copy of it, and its gradient.
    whole = one_device(training_step, STEP)["peak_bytes_per_device"][0]
    assert max(report["peak_bytes_per_device"]) <= whole / devices + 3 * STATE[0].nbytes


def test_sharded_optimizer_state_beside_whole_weights():
    report = split(training_step, STEP, plan("d=4", "d,_", *["_,_"] * LAYERS, *["d,_"] * LAYERS))
    assert report.kinds.count("reduce_scatter") == report.kinds.count("all_gather") == LAYERS


def test_sharded_weights_mix_with_tensor_parallelism():
    report = split(training_step, STEP, plan("d=2,m=2", "d,_", *["d,m", "m,d"] * (LAYERS // 2)))
    share = one_device(training_step, STEP)["flops_per_device"][0] / 4
    assert report["flops_per_device"] == pytest.approx([share] * 4, rel=0.05)
    assert report.largest <= STATE[0].nbytes / 2


def test_small_all_reduces_are_combined():
    def program(tf, x):
        return [tf.Sum(x, 0), tf.Mean(tf.Square(x), 0), tf.Sum(tf.Exp(x), [0, 1])]

    assert split(program, [random(6, 5)], plan("x=2", "x,_")).kinds == ["all_reduce"]


def test_a_sum_of_partial_sums_is_reduced_once():
    def program(tf, a, b):
        return tf.AddV2(tf.MatMul(a, a, transpose_a=True), tf.MatMul(b, b, transpose_a=True))

    inputs = weights((4, 128), (6, 128))
    assert split(program, inputs, plan("x=2", "x,_", "x,_")).kinds == ["all_reduce"]


def test_auto_splits_a_large_batch_by_rows():
    inputs = [random(512, 64), *weights((64, 64), (64,), (64, 64), (64,))]
    report = split(feed_forward, inputs, ["--mesh", "x=4", "--shard", "auto"])
    assert report.kinds == [] and report.layouts("arguments")[0] == "[x, _]"


def test_auto_splits_large_weights_under_a_small_batch():
    inputs = [random(2, 256), *weights((256, 2048), (2048,), (2048, 256), (256,))]
    report = split(feed_forward, inputs, ["--mesh", "x=4"])
    assert report.kinds == ["all_reduce"]
    assert report.layouts("arguments")[1:4] == ["[_, x]", "[x]", "[x, _]"]


def test_auto_gathers_the_gates_of_a_cell_once():
    def cell(tf, x, w):
        gates = tf.MatMul(x, w)
        a, b, c, d = (tf.Slice(gates, [0, 256 * k], [2, 256]) for k in range(4))
        return tf.AddV2(tf.Mul(tf.Sigmoid(a), b), tf.Mul(tf.Tanh(c), d))

    flags = ["--mesh", "x=2", "--shard", "1=_,x", "--shard", "auto"]
    assert split(cell, [random(2, 512), *weights((512, 1024))], flags).kinds == ["all_gather"]


def test_auto_changes_strategy_when_gathered_weights_would_not_fit():
    flags = ["--mesh", "x=2", "--memory-limit", "9K"]
    assert split(feed_forward, MODELS[feed_forward], flags).kinds == ["all_reduce"]


def test_a_limit_that_the_fastest_plan_meets_changes_nothing():
    inputs, flags = [random(4096, WIDTH) / 64, *STATE], ["--mesh", "x=4"]
    free = split(training_step, inputs, flags)
    limit = ["--memory-limit", str(max(free["peak_bytes_per_device"]))]
    assert split(training_step, inputs, flags + limit)["arguments"] == free["arguments"]


def test_auto_keeps_to_a_memory_limit():
    inputs = [random(4096, WIDTH) / 64, *STATE]
    flags = ["--mesh", "x=4", "--shard", "auto"]
    free = max(split(training_step, inputs, flags)["peak_bytes_per_device"])
    limit = free - 6 * STATE[0].nbytes
    report = split(training_step, inputs, [*flags, "--memory-limit", str(limit)])
    assert max(report["peak_bytes_per_device"]) <= limit


@pytest.mark.parametrize("flags", [["--shard=auto"], ["--shard=0=x,_"], ["--one-device"]])
def test_a_plan_beyond_the_memory_limit_is_an_error(flags):
    inputs = MODELS[feed_forward]
    source = trace(feed_forward, *inputs)
    flags = flags if "--one-device" in flags else ["--mesh=x=2", *flags]
    message = error(source, *inputs, flags=[*flags, "--memory-limit=1K"])
    assert "bytes, and the memory limit is 1024" in message
