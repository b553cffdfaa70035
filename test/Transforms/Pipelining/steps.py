# RUN: %pytest %s
# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s -k "numpy or checkpoint"
"""Stages and microbatches give NumPy's results, and lose nothing."""

import signal
import subprocess
import time

import numpy as np
import pytest
from pdtest import check, error, random, run, tool
from pipelinetest import check_steps, get_expected, make_inputs, stages, step
from shardtest import Variable, run_with_report, split, trace


# With 64 rows and more, a message is large enough to be copied only once.
@pytest.mark.parametrize(
    "rows, count, microbatches, data",
    [(64, 2, 2, 1), (131, 4, 5, 1), (9, 3, 2, 2), (5, 2, 8, 3), (7, 4, 1, 1), (8, 1, 4, 2)],
)
def test_against_numpy(rows, count, microbatches, data):
    check_steps(rows, stages(count, microbatches, data))


@pytest.mark.parametrize("flags", [[], ["--one-device"], ["--devices=CPU:0,CPU:1"]])
def test_microbatches_without_a_mesh(flags):
    check_steps(10, ["--microbatches=3", "--verify", *flags])


def test_one_device_can_be_several_stages():
    check_steps(8, [*stages(2, 4, data=2), "--devices=CPU:0,CPU:0,CPU:1,CPU:0"])


def test_a_checkpoint_resumes_with_other_stages(tmp_path):
    for steps, flags in enumerate([stages(2, 4), stages(4, 3), [], stages(3, 2, data=2)], 1):
        check_steps(12, flags, 2 * steps, ["--checkpoint", tmp_path / "state.npz"])


def test_a_stage_can_be_asked_for():
    inputs = make_inputs(8)
    flags = [*stages(2, 2), "--stage=2=1"]
    _, report = run_with_report(trace(step, *inputs), *inputs, flags=flags)
    assert [argument["stage"] for argument in report["arguments"]] == [0, 0, 1, 1, 1]


def test_inference_keeps_the_stages_in_step():
    def predict(tf, x, v, w):
        return tf.MatMul(tf.Tanh(tf.MatMul(x, v)), w)

    report = split(predict, [random(32, 4), random(4, 4), random(4, 3)], stages(2, 16))
    assert [(x["bytes"], x["runs"]) for x in report["collectives"]] == [(32, 16), (1, 16)]


def test_each_kind_of_total_and_the_order_of_variables():
    def measure(tf, x, w, total):
        y = tf.MatMul(x, w)
        before = tf.ReadVariableOp(total)
        tf.AssignAddVariableOp(total, tf.Sum(y, [0]), out=[])
        positive = tf.Greater(y, 0.0, out=[bool])
        totals = [tf.Max(y, [0]), tf.Min(y, [0, 1]), tf.Prod(y, [0]), tf.Any(positive, [0])]
        count = tf.Sum(tf.Cast(positive, out=[np.int32]), [0])
        return [*totals, count, before, tf.ReadVariableOp(total)]

    inputs = [random(7, 4), random(4, 3), random(3).view(Variable)]
    split(measure, inputs, ["--microbatches=3"])


def test_a_signal_leaves_whole_steps(tmp_path):
    inputs, state = make_inputs(64), tmp_path / "state.npz"
    (tmp_path / "step.mlir").write_text(trace(step, *inputs))
    np.savez(tmp_path / "inputs.npz", *inputs)
    command = ["pd-run", "step.mlir", "--input=inputs.npz", f"--checkpoint={state}"]
    endless = [*command, *stages(4, 8), "--steps=1000000000", "--checkpoint-every=20"]
    with subprocess.Popen(endless, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        while not state.exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=60)
    saved = np.load(state)
    expected = get_expected(*inputs, steps=int(saved["step"]))
    check([saved[f"arg_{k}"] for k in range(1, 5)], expected[1:], 1e-4)


def test_an_empty_batch():
    inputs = make_inputs(0)
    check(run(trace(step, *inputs), *inputs, flags=["--microbatches=4"]), [inputs[0]])


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--mesh=x=2", "--pipeline=y"], "--pipeline names the axis 'y'"),
        (["--mesh=x=300", "--pipeline=x"], "300 stages, and the limit is 256"),
        ([*stages(2, 2), "--batch=9"], "--batch names argument 9, but the function has 5"),
        ([*stages(2, 2), "--batch=1"], "the batch is argument 1, but that is a variable"),
        ([*stages(2, 2), "--stage=1=2"], "but the stages are 0 to 1"),
        ([*stages(2, 2), "--stage=1=1", "--stage=3=0"], "stages are consecutive"),
        ([*stages(2, 2), "--shard=1=stage,_"], "names the axis of the stages"),
        ([*stages(5, 2), "--strict"], "only 4 of the 5 stages have a layer"),
    ],
)
def test_a_plan_that_does_not_fit(flags, message):
    inputs = make_inputs(4)
    assert message in error(trace(step, *inputs), *inputs, flags=flags)


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--pipeline=x"], "--pipeline names an axis of --mesh"),
        (["--stage=1=1"], "--stage needs --pipeline"),
        (["--mesh=x=2", "--pipeline=x", "--stage=1"], "such as 3=1"),
        (["--microbatches=0"], "a number from 1 to 4096"),
        (["--microbatches=2", "--replicate"], "does not go with --replicate"),
        (["--batch=x"], "--batch needs the indices of arguments"),
    ],
)
def test_bad_usage(flags, message):
    assert message in tool("pd-compile", "absent.mlir", "-o", "absent.pdx", *flags, status=2)
