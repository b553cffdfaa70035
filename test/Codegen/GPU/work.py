# RUN: %pytest %s
"""How steps, waits and memory grow, as the simulator counts them."""

import re

import numpy as np
import pytest
from gputest import measure
from pdtest import check, random, run
from pipelinetest import stages
from shardtest import plan, trace

PAIR = [np.float32, np.int32]
PROGRAMS = {
    "sort": lambda tf, x, at: tf.TopKV2(x, np.int32(int(re.search(r"\d+", x.type)[0])), out=PAIR),
    "top_k": lambda tf, x, at: tf.TopKV2(x, 5, out=PAIR),
    "scan": lambda tf, x, at: tf.Cumsum(x, 0),
    "scatter": lambda tf, x, at: tf.TensorScatterAdd(x, tf.ExpandDims(at, 1), x),
    "one target": lambda tf, x, at: tf.UnsortedSegmentSum(x, tf.Minimum(at, 0), 3),
    "where": lambda tf, x, at: tf.Where(tf.Greater(x, 0.0, out=[bool]), out=[np.int64]),
    "unique": lambda tf, x, at: tf.Unique(at, out=[np.int32, np.int32]),
    "sum": lambda tf, x, at: tf.Sum(x, 0),
    "argmax": lambda tf, x, at: tf.ArgMax(x, 0, out=[np.int64]),
}


@pytest.mark.parametrize("size", [300, 1000, 8192])
@pytest.mark.parametrize("name", PROGRAMS)
def test_ten_times_the_elements(name, size):
    def count(n):
        inputs = random(n), np.random.default_rng(0).integers(n, size=n, dtype=np.int32)
        return measure(trace(PROGRAMS[name], *inputs), *inputs)

    small, large = count(size), count(10 * size)
    assert small.total_steps > size
    assert large.total_steps <= 15 * small.total_steps
    assert large.longest_thread_steps <= 2 * small.longest_thread_steps


def combine_by_any_region(kind, n):
    """Gives the source, its inputs and its result. No kernel knows `a + b + 1`."""
    x, at = np.round(8 * random(n)), np.random.default_rng(0).integers(n, size=(n, 1), dtype="i")
    vector, indices, scalar = f"tensor<{n}xf32>", f"tensor<{n}x1xi32>", "tensor<f32>"
    region = f"""({{ ^bb0(%a: {scalar}, %b: {scalar}):
        %sum = stablehlo.add %a, %b : {scalar}
        %next = stablehlo.add %sum, %one : {scalar}
        stablehlo.return %next : {scalar} }})"""
    if kind == "reduce":
        result, expected = scalar, x.sum() + n + 1
        op = f"(%x, %one) {region} {{dimensions = array<i64: 0>}} : ({vector}, {scalar})"
    else:
        result, expected = vector, x + np.bincount(at[:, 0], x + 1, n)
        op = f"""(%x, %at, %x) {region} {{scatter_dimension_numbers = #stablehlo.scatter<
            inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
            }} : ({vector}, {indices}, {vector})"""
    source = f"""func.func @main(%x: {vector}, %at: {indices}) -> {result} {{
      %one = stablehlo.constant dense<1.0> : {scalar}
      %r = "stablehlo.{kind}"{op} -> {result}
      return %r : {result}
    }}"""
    return source, (x, at), np.float32(expected)


@pytest.mark.parametrize("size", [300, 1000, 8192])
@pytest.mark.parametrize("kind", ["reduce", "scatter"])
def test_ten_times_the_elements_under_any_region(kind, size):
    def count(n):
        source, inputs, expected = combine_by_any_region(kind, n)
        work = measure(source, *inputs)
        check([work.result], [expected], 0)
        return work

    small, large = count(size), count(10 * size)
    assert large.total_steps <= 15 * small.total_steps
    assert large.longest_thread_steps <= 2 * small.longest_thread_steps
    assert large.host_waits == small.host_waits


@pytest.mark.parametrize("disabled", ["", "nccl"])
def test_the_host_does_not_wait_around_collectives(disabled, monkeypatch):
    monkeypatch.setenv("PDEV_GPU_DISABLE", disabled)
    x, flags = random(8, 8), [*plan("x=2", "x,_"), "--devices=SIMGPU:0,SIMGPU:1"]

    def count_waits(layers):
        def program(tf, x):
            for _ in range(layers):
                x = tf.Tanh(tf.Sub(x, tf.Mean(x, 0)))
            return x

        work = measure(trace(program, x), x, flags=flags, calls=5)
        check([work.result], list(run(trace(program, x), x)))
        return work.host_waits

    assert count_waits(9) == count_waits(1)


@pytest.mark.parametrize("rows", [16, 1024])
def test_the_host_does_not_wait_around_sends(rows):
    def predict(tf, x, v, w):
        return tf.MatMul(tf.Tanh(tf.MatMul(x, v)), w)

    inputs = random(rows, 16), random(16, 16, seed=1), random(16, 3, seed=2)
    source = trace(predict, *inputs)

    def count_waits(microbatches):
        flags = [*stages(2, microbatches), "--devices=SIMGPU:0,SIMGPU:1"]
        work = measure(source, *inputs, flags=flags, calls=5)
        check([work.result], list(run(source, *inputs)))
        return work.host_waits

    assert count_waits(8) == count_waits(2)


@pytest.mark.parametrize("received", [100, 3])
@pytest.mark.parametrize("limit", [[], ["--gpu-memory-limit=1280K"]])
def test_a_sender_that_is_far_ahead(received, limit):
    tensor = "tensor<65536xf32>"
    source = f"""func.func @main(%x: {tensor}, %n: index, %m: index) -> {tensor} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %last = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> {tensor} {{
        %b = arith.addf %a, %x {{pdev.device = "SIMGPU:0"}} : {tensor}
        pdev.send %b to "SIMGPU:1" channel 0 {{pdev.device = "SIMGPU:0"}} : {tensor}
        scf.yield %b : {tensor}
      }}
      %sum = scf.for %i = %c0 to %m step %c1 iter_args(%a = %last) -> {tensor} {{
        %got = pdev.recv from "SIMGPU:0" channel 0 {{pdev.device = "SIMGPU:1"}} : {tensor}
        %b = arith.addf %a, %got {{pdev.device = "SIMGPU:1"}} : {tensor}
        scf.yield %b : {tensor}
      }}
      return %sum : {tensor}
    }}"""
    # All of them would take 25 MiB.
    x, flags = np.round(8 * random(65536)), [*limit, "--steps=3"]
    got = run(source, x, np.int64(100), np.int64(received), run_flags=flags)
    check(got, [x * (101 + sum(range(2, received + 2)))], 0)


def test_each_of_many_runs_becomes_a_graph():
    def program(tf, x):
        for _ in range(40):
            for _ in range(3):
                x = tf.Tanh(tf.MatMul(x, x))
            x = tf.Sub(x, tf.Mean(x, 0))
        return x

    x, flags = random(2, 8, 8), [*plan("x=2", "x,_,_"), "--devices=SIMGPU:0,SIMGPU:1"]
    source = trace(program, x).replace("tf.MatMul", "tf.BatchMatMulV2")
    assert measure(source, x, flags=flags, calls=20).graphs > 70


def convolve(tf, x, w):
    return tf.Conv2D(x, w, strides=[1, 1, 1, 1], padding="VALID")


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_the_windows_of_a_convolution_are_copied_in_blocks(is_dynamic):
    # They would take 280 MB.
    x, w = random(3, 211, 160, 4), random(14, 14, 4, 2) / 100
    source = trace(convolve, x, w)
    expected = run(source, x, w)
    if is_dynamic:
        source = source.replace("3x211x160x4", "?x?x?x4")
    limit = ["--gpu-memory-limit=100M"]
    got = run(
        source, x, w, flags=["--devices=SIMGPU:0"], run_flags=limit, declared_types=is_dynamic
    )
    check(got, list(expected), 1e-4)


def test_the_gradient_of_a_kernel_sums_its_blocks():
    def program(tf, x, y):
        sizes = [14, 14, 4, 2]
        return tf.Conv2DBackpropFilter(x, sizes, y, strides=[1, 1, 1, 1], padding="VALID")

    x, y = np.round(random(1, 313, 180, 4)), np.round(random(1, 300, 167, 2))
    flags = ["--devices=SIMGPU:0", "--gpu-memory-limit=80M"]
    check(run(trace(program, x, y), x, y, flags=flags), list(run(trace(program, x, y), x, y)), 0)


def test_attention_does_not_hold_all_its_scores():
    def attend(tf, q, k, v):
        return tf.BatchMatMulV2(tf.Softmax(tf.BatchMatMulV2(q, k, adj_y=True)), v)

    # They would take 35 MB.
    inputs = [random(2, 2100, 8, seed=seed) for seed in range(3)]
    source, flags = trace(attend, *inputs), ["--devices=SIMGPU:0", "--gpu-memory-limit=16M"]
    check(run(source, *inputs, flags=flags), list(run(source, *inputs)), 1e-4)
