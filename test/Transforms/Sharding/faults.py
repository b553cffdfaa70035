# RUN: %pytest %s
"""The kinds of wrong answer that partitioners are known for."""

import numpy as np
import pytest
from pdtest import error, random, run
from shardtest import plan, split, trace

F, I = np.float32, np.int32  # noqa: E741


@pytest.mark.parametrize("rows, devices", [(3, 2), (1, 4), (5, 4), (2, 7)])
def test_uneven_and_empty_pieces(rows, devices):
    # All below zero, so that a piece padded with zeros would show in the maximum.
    x = -np.abs(random(rows, 4))

    def program(tf, x):
        return [tf.Mean(x, 0), tf.Max(x, 0), tf.Prod(x, 0), tf.Softmax(tf.Transpose(x, [1, 0]))]

    expected = [x.mean(0), x.max(0), x.prod(0), (np.exp(x) / np.exp(x).sum(0)).T]
    split(program, [x], plan(f"x={devices}", "x,_"), expected)


def test_a_tensor_without_elements():
    x = random(0, 4)
    for layout in ["x,_", "_,x"]:
        split(lambda tf, x: [tf.Sum(x, 0), tf.Neg(x)], [x], plan("x=3", layout), [x.sum(0), x])


@pytest.mark.parametrize("sign", [1, -1])
def test_the_sign_of_zero_survives_a_maximum(sign):
    def program(tf, x):
        return [tf.Reciprocal(tf.Max(x, 0)), tf.Reciprocal(tf.Min(x, 0))]

    split(program, [sign * F([0, 0, -0.0, -0.0])], plan("x=2", "x"), [F(np.inf), F(-np.inf)])


A, B, BIAS = random(4, 6), random(6, 5), random(5)


@pytest.mark.parametrize(
    "op, function",
    [
        (lambda tf, y, b: tf.BiasAdd(y, b), lambda y: y + BIAS),
        (lambda tf, y, b: tf.Sub(b, y), lambda y: BIAS - y),
        (lambda tf, y, b: tf.Relu(y), lambda y: np.maximum(y, 0)),
        (lambda tf, y, b: tf.Mul(y, y), lambda y: y * y),
        (lambda tf, y, b: tf.Max(y, 0), lambda y: y.max(0)),
        (lambda tf, y, b: tf.Cast(y, out=[I]), lambda y: y.astype(I)),
    ],
)
def test_a_partial_sum_is_combined_before_it_is_used(op, function):
    flags = plan("x=3", "_,x", "x,_", "_")
    split(lambda tf, a, b, c: op(tf, tf.MatMul(a, b), c), [A, B, BIAS], flags, function(A @ B))


def test_an_initial_value_counts_once():
    source = """func.func @main(%a: tensor<4x6xf32>, %b: tensor<6x5xf32>, %c: tensor<4x5xf32>)
        -> tensor<4x5xf32> {
      %r = linalg.matmul ins(%a, %b : tensor<4x6xf32>, tensor<6x5xf32>)
          outs(%c : tensor<4x5xf32>) -> tensor<4x5xf32>
      return %r : tensor<4x5xf32>
    }"""
    c = random(4, 5)
    for layouts in [("_,x", "x,_", "_,_"), ("_,x+y", "x+y,_", "y,_"), ("y,x", "x,_", "x,_")]:
        split(source, [A, B, c], plan("x=2,y=2", *layouts), A @ B + c)


@pytest.mark.parametrize("layout", ["x,_", "_,x", "y,x", "x+y,_", "y+x,_"])
def test_a_partial_sum_is_not_sliced_along_its_own_axis(layout):
    c = random(4, 5)

    def program(tf, a, b, c):
        return tf.Mul(tf.MatMul(a, b), c)

    split(program, [A, B, c], plan("x=2,y=3", "_,x", "x,_", layout), (A @ B) * c)


@pytest.mark.parametrize("mesh", ["x=2", "x=3", "x=8"])
def test_positions_are_those_of_the_whole_tensor(mesh):
    x, labels = random(7, 7), I([6, 0, 2, 2, 5, 1, 3])

    def program(tf, x, labels):
        return [
            tf.AddV2(labels, tf.Range(0, 7, 1)),
            tf.Mul(x, tf.OneHot(labels, 7, 1.0, 0.0, out=[F], axis=0)),
            tf.MatrixBandPart(x, 1, 2),
            tf.ArgMax(x, 0, out=[I]),
            tf.GatherV2(x, labels, 0),
        ]

    banded = np.triu(np.tril(x, 2), -1)
    one_hot = np.eye(7, dtype=F)[labels].T
    expected = [labels + np.arange(7), x * one_hot, banded, x.argmax(0), x[labels]]
    split(program, [x, labels], plan(mesh, "x,_", "x"), expected)


@pytest.mark.parametrize("start", [0, 3, 7])
def test_a_slice_at_a_position_from_the_data(start):
    x = random(10, 3)
    flags = plan("x=4", "x,_")
    split(lambda tf, x, at: tf.Slice(x, at, [3, 3]), [x, I([start, 0])], flags, x[start:][:3])


def test_an_index_is_checked_against_the_whole_tensor():
    inputs = [random(7, 3), I([1, 7])]
    source = trace(lambda tf, x, at: tf.GatherV2(x, at, 0), *inputs)
    assert "tf.GatherV2" in error(source, *inputs, flags=plan("x=3", "x,_", "x"))


def test_data_that_moves_past_several_pieces():
    x, kernel = random(1, 12, 1, 1), random(9, 1, 1, 1)

    def program(tf, x, kernel):
        return [
            tf.ReverseV2(x, [1]),
            tf.Pad(x, [[0, 0], [20, 0], [0, 0], [0, 0]]),
            tf.Slice(x, [0, 7, 0, 0], [1, 5, 1, 1]),
            tf.Roll(x, 5, 1),
            tf.Conv2D(x, kernel, strides=[1, 1, 1, 1], padding="SAME"),
        ]

    assert set(split(program, [x, kernel], plan("x=6", "_,x,_,_", "_,_,_,_")).kinds) == {"fetch"}


@pytest.mark.parametrize("mesh", ["x=1,y=1", "x=1,y=3", "x=3,y=1"])
@pytest.mark.parametrize("layout", ["x,y", "y,x", "_,x+y"])
def test_axes_of_size_one(mesh, layout):
    report = split(lambda tf, a, b: tf.MatMul(a, b), [A, B], plan(mesh, layout), A @ B)
    assert all(len(collective["axes"]) == 1 for collective in report["collectives"])
    assert mesh != "x=1,y=1" or report.kinds == []


@pytest.mark.parametrize("mesh, layout", [("x=2", "x,_"), ("x=3", "_,x"), ("x=2,y=3", "y,x")])
def test_random_numbers_do_not_depend_on_the_mesh(mesh, layout):
    def program(tf, x):
        draws = [
            tf.StatelessRandomUniform([7, 5], [1, 2], out=[F]),
            tf.StatelessRandomNormal([7, 5], [3, 4], out=[F]),
            tf.RandomUniform([7, 5], out=[F], seed=5, seed2=6),
        ]
        return [tf.AddV2(x, draw) for draw in draws]

    assert split(program, [random(7, 5)], plan(mesh, layout), tolerance=0).kinds == []


def test_all_devices_draw_the_same_unseeded_tensor():
    def program(tf, x):
        noise = tf.RandomUniform([1, 5], out=[F])
        return tf.AddV2(x, noise)

    x = np.zeros((6, 5), F)
    (rows,) = run(trace(program, x), x, flags=plan("x=3", "x,_"))
    assert (rows == rows[0]).all() and len(set(rows[0])) == 5


LAYOUTS = ["x,_", "y,_", "_,x", "_,y", "x,y", "y,x", "x+y,_", "y+x,_", "_,x+y"]


@pytest.mark.parametrize("mesh, shape", [("x=2,y=2", (8, 12)), ("x=2,y=3", (7, 11))])
@pytest.mark.parametrize("start", LAYOUTS)
def test_no_reshard_builds_the_whole_tensor(start, mesh, shape):
    x = random(*shape)
    t = f"tensor<{shape[0]}x{shape[1]}xf32>"
    axes = (
        ", ".join(f"[{d.replace('+', ', ').strip('_')}]" for d in to.split(",")) for to in LAYOUTS
    )
    ops = [f"%{k} = pdev.constrain %x to <[{to}]> on @m : {t}" for k, to in enumerate(axes)]
    types = ", ".join([t] * len(ops))
    count = 4 if mesh == "x=2,y=2" else 6
    devices = ", ".join(f'"CPU:{i}"' for i in range(count))
    source = f"""pdev.mesh @m <{mesh}> devices [{devices}]
    func.func @main(%x: {t}) -> ({types}) {{
      {" ".join(ops)}
      return {", ".join(f"%{k}" for k in range(len(ops)))} : {types}
    }}"""
    report = split(source, [x], ["--shard", f"0={start}"], [x] * len(ops), 0)
    assert report.layouts("results") == [f"[{to.replace(',', ', ')}]" for to in LAYOUTS]
    assert report.largest < 0.6 * x.nbytes
