# RUN: %pytest %s
"""Attention as one kernel, and decoding from a cache."""

import json

import numpy as np
import pytest
from pdtest import TARGETS, check, random, run
from shardtest import run_with_report, trace


def softmax(x):
    with np.errstate(invalid="ignore"):
        e = np.exp(x - x.max(-1, keepdims=True))
        return e / e.sum(-1, keepdims=True)


@pytest.fixture
def kernels(tmp_path):
    def run_traced(program, inputs, expected, target=""):
        source, file = trace(program, *inputs), tmp_path / "trace.json"
        alone = run(source, *inputs, flags=["--threads=1", "--trace", file], target=target)
        check(alone, [expected], 1e-4)
        check(run(source, *inputs, flags=["--threads=3"], target=target), list(alone), 0)
        events = json.loads(file.read_text())["traceEvents"]
        return [e["name"].split()[0] for e in events if e.get("cat") == "kernel"]

    return run_traced


def attend(tf, q, k, v, before=lambda x: x, after=lambda x: x):
    return tf.BatchMatMulV2(after(tf.Softmax(before(tf.BatchMatMulV2(q, k, adj_y=True)))), v)


def make_heads(queries, keys, depth=24, columns=20):
    return random(2, queries, depth) / 2, random(2, keys, depth, seed=1), random(2, keys, columns)


@pytest.mark.parametrize("target", [*TARGETS, ":l1=4K:l2=16K"])
@pytest.mark.parametrize("sizes", [(16, 2, 2, 2), (64, 96, 64, 64), (83, 301, 7, 35)])
def test_any_sizes(sizes, target, kernels):
    q, k, v = make_heads(*sizes)
    assert kernels(attend, [q, k, v], softmax(q @ k.swapaxes(1, 2)) @ v, target) == ["attention"]


def test_grouped_heads(kernels):
    def program(tf, q, k, v):
        weights = tf.Softmax(tf.Einsum(q, k, equation="tkgh,skh->kgts"))
        return tf.Einsum(weights, v, equation="kgts,skh->tkgh")

    q, k, v = random(40, 2, 3, 8), random(50, 2, 8), random(50, 2, 8, seed=1)
    expected = np.einsum("kgts,skh->tkgh", softmax(np.einsum("tkgh,skh->kgts", q, k)), v)
    assert kernels(program, [q, k, v], expected) == ["attention"]


@pytest.mark.parametrize("shape", [(70, 250), (2, 1, 250), (70, 1)])
def test_masks_before_and_after_the_softmax(shape, kernels):
    def program(tf, q, k, v, bias, mask):
        def before(x):
            return tf.SelectV2(mask, tf.AddV2(x, bias), -1e9, out=[np.float32])

        return attend(tf, q, k, v, before, lambda x: tf.Mul(x, tf.Cast(mask, out=[np.float32])))

    (q, k, v), bias, mask = make_heads(70, 250), random(*shape), random(*shape, seed=1) > 0
    expected = (softmax(np.where(mask, q @ k.swapaxes(1, 2) + bias, -1e9)) * mask) @ v
    assert "attention" in kernels(program, [q, k, v, bias, mask], expected)


def test_infinities_and_nans_mean_what_they_do_in_a_softmax(kernels):
    def program(tf, q, k, v, bias):
        return attend(tf, q, k, v, lambda x: tf.AddV2(x, bias))

    (q, k, v), bias = make_heads(32, 300), np.zeros((32, 300), np.float32)
    bias[0], bias[1, :-1], bias[2, 1:], bias[3, 200], bias[4, 0] = *[-np.inf] * 3, np.inf, np.nan
    bias[5, -1], bias[6, 0] = 200, 200
    expected = softmax(q @ k.swapaxes(1, 2) + bias) @ v
    assert np.isnan(expected[0, :, 0]).nonzero()[0].tolist() == [0, 3, 4]
    assert kernels(program, [q, k, v, bias], expected) == ["attention"]


def test_a_mask_after_the_softmax_removes_its_nans(kernels):
    def program(tf, q, k, v, bias, mask):
        def after(x):
            return tf.SelectV2(mask, x, 0.0, out=[np.float32])

        return attend(tf, q, k, v, lambda x: tf.AddV2(x, bias), after)

    (q, k, v), bias = make_heads(32, 300), np.zeros((32, 300), np.float32)
    bias[:2], bias[2:4, 7], bias[4:6, 7] = -np.inf, np.inf, np.nan
    mask = random(32, 300) > 0
    mask[:8:2] = False
    expected = np.where(mask, softmax(q @ k.swapaxes(1, 2) + bias), 0) @ v
    assert np.isnan(expected[0, :, 0]).nonzero()[0].tolist() == [1, 3, 5]
    assert kernels(program, [q, k, v, bias, mask], expected) == ["attention"]


def test_what_is_not_linear_stays_outside(kernels):
    q, k, v = make_heads(32, 40)
    expected = np.sqrt(softmax(q @ k.swapaxes(1, 2))) @ v
    names = kernels(lambda tf, *x: attend(tf, *x, after=tf.Sqrt), [q, k, v], expected)
    assert "attention" not in names


def causal(tf, q, k, v, positions):
    def before(x):
        sees = tf.GreaterEqual(tf.ExpandDims(positions, 1), positions, out=[bool])
        return tf.SelectV2(sees, x, -1e9, out=[np.float32])

    weights = tf.Softmax(before(tf.BatchMatMulV2(q, k, adj_y=True)))
    return weights, tf.BatchMatMulV2(weights, v)


def with_gradients(tf, q, k, v, positions):
    """Of half the sum of the squares of the outputs."""
    weights, out = causal(tf, q, k, v, positions)
    to_weights = tf.BatchMatMulV2(out, v, adj_y=True)
    mean = tf.Sum(tf.Mul(to_weights, weights), -1, keep_dims=True)
    to_scores = tf.Mul(tf.Sub(to_weights, mean), weights)
    return [
        out,
        tf.BatchMatMulV2(to_scores, k),
        tf.BatchMatMulV2(to_scores, q, adj_x=True),
        tf.BatchMatMulV2(weights, out, adj_x=True),
    ]


def test_memory_is_linear_in_the_length_forward_and_backward():
    peaks = []
    for length in 600, 2400:
        q, k, v = make_heads(length, length, 8, 8)
        inputs = [q, k, v, np.arange(length, dtype=np.int32)]
        outputs, report = run_with_report(trace(with_gradients, *inputs), *inputs)
        peaks.append(report["peak_bytes_per_device"][0])

        weights = softmax(np.where(np.tri(length), q.astype(float) @ k.swapaxes(1, 2), -1e9))
        out = weights @ v
        to_weights = out @ v.swapaxes(1, 2)
        to_scores = (to_weights - (to_weights * weights).sum(-1, keepdims=True)) * weights
        gradients = [to_scores @ k, to_scores.swapaxes(1, 2) @ q, weights.swapaxes(1, 2) @ out]
        check(outputs, [out, *gradients], 1e-4)
    assert peaks[1] < 5 * peaks[0]


@pytest.mark.parametrize("batch", [1, 3])
def test_a_cache_is_not_copied_to_append_to_it(batch):
    def program(tf, q, old_k, k, old_v, v):
        def split(old, new):
            return tf.Reshape(tf.ConcatV2(old, new, 1), [batch, -1, 4, 32])

        weights = tf.Softmax(tf.Einsum(q, split(old_k, k), equation="bhd,bshd->bhs"))
        return tf.Einsum(weights, split(old_v, v), equation="bhs,bshd->bhd")

    keys, values = random(batch, 500, 128) / 4, random(batch, 500, 128, seed=1)
    q = random(batch, 4, 32)
    inputs = [q, keys[:, :-1], keys[:, -1:], values[:, :-1], values[:, -1:]]
    outputs, report = run_with_report(trace(program, *inputs), *inputs)
    k, v = (x.reshape(batch, -1, 4, 32) for x in (keys, values))
    weights = softmax(np.einsum("bhd,bshd->bhs", q, k))
    check(outputs, [np.einsum("bhs,bshd->bhd", weights, v)], 1e-4)
    assert report["peak_bytes_per_device"][0] < 2.2 * keys.nbytes
