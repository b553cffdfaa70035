# RUN: %pytest %s
"""Epilogues, tile loops and reused buffers, with the kernels that --trace shows for them."""

import json
from collections import Counter

import numpy as np
import pytest
from pdtest import TARGETS, check, generic, random, run, tensor
from shardtest import Variable, plan, trace

SMALL_CACHES = ":l1=4K:l2=16K"


@pytest.fixture
def kernels(tmp_path):
    """Checks a program's results on one thread and on several, and counts its kernels."""

    def count(program, inputs, expected, target=SMALL_CACHES):
        source, file = trace(program, *inputs), tmp_path / "trace.json"
        shared = run(source, *inputs, flags=["--threads=3"], target=target)
        alone = run(source, *inputs, flags=["--threads=1", "--trace", file], target=target)
        check(alone, expected, 1e-4)
        check(shared, list(alone), 0)
        events = json.loads(file.read_text())["traceEvents"]
        return Counter(e["name"].split()[0] for e in events if e.get("cat") == "kernel")

    return count


def test_kernels_that_differ_in_one_thing_are_not_shared():
    t, same = tensor((40, 40)), "(i, j) -> (i, j)"
    cases = [
        ("%x, %y", same, "arith.subf %a, %b", lambda x, y: x - y),
        ("%y, %x", same, "arith.subf %a, %b", lambda x, y: y - x),
        ("%x, %x", same, "arith.subf %a, %b", lambda x, y: x - x),
        ("%y, %x", same, "arith.subf %b, %a", lambda x, y: x - y),
        ("%x, %y", "(i, j) -> (j, i)", "arith.subf %a, %b", lambda x, y: x - y.T),
        ("%x, %y", same, "arith.subf %a, %two", lambda x, y: x - 2),
        ("%x, %y", same, "arith.subf %a, %three", lambda x, y: x - 3),
        ("%x, %y", same, "arith.subf %a, %first", lambda x, y: x - y[0, 0]),
        ("%y, %x", same, "arith.subf %a, %second", lambda x, y: y - x[0, 0]),
    ]
    types = ", ".join([t] * len(cases))
    source = f"""func.func @main(%x: {t}, %y: {t}) -> ({types}) {{
      %c0 = arith.constant 0 : index
      %two = arith.constant 2.0 : f32
      %three = arith.constant 3.0 : f32
      %first = tensor.extract %y[%c0, %c0] : {t}
      %second = tensor.extract %x[%c0, %c0] : {t}
      %e = tensor.empty() : {t}"""
    for i, (inputs, second, op, _) in enumerate(cases):
        maps = ", ".join(f"affine_map<{text}>" for text in (same, second, same))
        source += f"""
      %r{i} = linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"]}}
          ins({inputs} : {t}, {t}) outs(%e : {t}) {{
        ^bb0(%a: f32, %b: f32, %out: f32):
          %v = {op} : f32
          linalg.yield %v : f32
      }} -> {t}"""
    source += f"return {', '.join(f'%r{i}' for i in range(len(cases)))} : {types} }}"
    x, y = random(40, 40), random(40, 40, seed=1)
    check(run(source, x, y), [case[-1](x, y) for case in cases], 0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("m, n, k", [(97, 203, 150), (2, 700, 300), (300, 24, 90), (1, 900, 99)])
def test_a_dense_layer_is_one_kernel(m, n, k, transposed, target, kernels):
    def program(tf, x, w, bias, residual):
        y = tf.BiasAdd(tf.MatMul(x, w, transpose_b=transposed), bias)
        return tf.Tanh(tf.AddV2(y, residual))

    x, w, bias, residual = random(m, k), random(k, n) / k, random(n), random(m, n)
    inputs = [x, w.T.copy() if transposed else w, bias, residual]
    counts = kernels(program, inputs, [np.tanh(x @ w + bias + residual)], target + SMALL_CACHES)
    assert counts.total() == 1


def test_an_epilogue_that_reads_other_elements_of_the_product_waits_for_them(kernels):
    def program(tf, x):
        y = tf.MatMul(x, x)
        return tf.Sub(y, tf.Transpose(y, [1, 0]))

    x = random(90, 90) / 9
    kernels(program, [x], [x @ x - (x @ x).T])


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@pytest.mark.parametrize("rows", [512, 1021])
def test_a_softmax_is_one_trip_through_its_rows(rows, kernels):
    x = random(rows, 300)
    assert kernels(lambda tf, x: tf.Softmax(x), [x], [softmax(x)])["tiles"] == 1


def test_columns_are_not_mistaken_for_rows(kernels):
    def program(tf, x):
        y = tf.Exp(x)
        return [tf.RealDiv(y, tf.Sum(y, 0)), tf.AddV2(y, tf.ReverseV2(y, [0]))]

    x = random(256, 256)
    y = np.exp(x)
    assert "tiles" not in kernels(program, [x], [y / y.sum(0), y + y[::-1]])


def test_attention_with_few_queries_goes_head_by_head(kernels):
    def program(tf, q, k, v):
        return tf.BatchMatMulV2(tf.Softmax(tf.BatchMatMulV2(q, k, adj_y=True)), v)

    q, k, v = (random(8, 9, rows, 16, seed=seed) / 2 for seed, rows in enumerate([12, 99, 99]))
    assert kernels(program, [q, k, v], [softmax(q @ k.swapaxes(2, 3)) @ v])["tiles"] == 1


def convolve(x, kernel):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    return np.einsum("nhwcij,ijcf->nhwf", windows, kernel)


@pytest.mark.parametrize("target", [SMALL_CACHES, ":l2=8M"])
def test_a_layer_writes_into_the_padding_of_the_next(target, kernels):
    def program(tf, x, kernel):
        window = {"strides": [1, 1, 1, 1], "padding": "SAME"}
        y = tf.Relu(tf.Conv2D(x, kernel, **window))
        return tf.AddV2(y, tf.Conv2D(y, kernel, **window))

    x, kernel = random(3, 23, 21, 8), random(3, 3, 8, 8) / 8
    y = np.maximum(convolve(x, kernel), 0)
    counts = kernels(program, [x, kernel], [y + convolve(y, kernel)], target)
    assert counts["product"] == 2 * counts["copy"] and counts["elementwise"] == 0


def test_the_parts_of_a_concatenation_are_computed_in_place(kernels):
    def program(tf, x):
        y = tf.Exp(x)
        return [tf.ConcatV2(y, tf.Neg(x), 1), tf.Sum(y, 1)]

    x = random(9, 20)
    assert "copy" not in kernels(program, [x], [np.hstack([np.exp(x), -x]), np.exp(x).sum(1)])


def test_an_input_that_is_needed_later_is_not_overwritten(kernels):
    def program(tf, x):
        joined = tf.ConcatV2(y := tf.Exp(x), x, 0)
        return [tf.Cumsum(tf.Neg(joined), 1), tf.Sum(y, 1), tf.Square(y)]

    x = random(9, 20)
    y = np.exp(x)
    kernels(program, [x], [np.cumsum(-np.vstack([y, x]), 1), y.sum(1), y * y])


@pytest.mark.parametrize("devices", [2, 3])
def test_a_large_all_reduce_in_place(devices):
    def program(tf, x, w):
        tf.AssignSubVariableOp(w, tf.MatMul(x, x, transpose_a=True), out=[])
        return []

    inputs = [random(7, 151), random(151, 151).view(Variable)]
    outputs = run(trace(program, *inputs), *inputs, flags=plan(f"x={devices}", "x,_", "_,_"))
    check(outputs.variables[1], inputs[1] - inputs[0].T @ inputs[0])


@pytest.mark.parametrize("element", ["i32", "f32"])
def test_powers_in_a_tile_loop_keep_to_its_scratch(element):
    whole, row, column = (tensor(shape, element) for shape in ((64, 32), (64,), (32,)))
    exponents = tensor((64, 32), "i32")
    add, zero, power = {
        "i32": ("arith.addi", "0", "math.ipowi %a, %b : i32"),
        "f32": ("arith.addf", "0.0", "math.fpowi %a, %b : f32, i32"),
    }[element]
    end = f"\nlinalg.yield %y : {element}"
    total = f"%y = {add} %a, %out : {element}{end}"
    join = f"%t = {add} %a, %b : {element}\n%y = {add} %t, %c : {element}{end}"
    source = f"""
    func.func @main(%arg0: {whole}, %arg1: {exponents}) -> {whole} {{
      %init = tensor.empty() : {whole}
      %rows = arith.constant dense<{zero}> : {row}
      %columns = arith.constant dense<{zero}> : {column}
      {generic("i,j->j", [whole, column], total, result="%live", init="%columns")}
      {generic("i,j;i,j->i,j", [whole, exponents, whole], f"%y = {power}{end}", result="%p")}
      {generic("i,j->i", [whole, row], total, ["%p"], "%s", "%rows")}
      {generic("i,j;i;j->i,j", [whole, row, column, whole], join, ["%p", "%s", "%live"])}
      return %r : {whole}
    }}"""
    k = np.arange(64 * 32, dtype=np.int32).reshape(64, 32) % 5
    x = (k.T.reshape(64, 32) + 1).astype(f"{element[0]}4")
    powers = x**k
    expected = (powers + powers.sum(1, keepdims=True) + x.sum(0)).astype(x.dtype)
    check(run(source, x, k, target=":l1=256:l2=256"), [expected], 0)
