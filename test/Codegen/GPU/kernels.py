# RUN: env PDEV_TEST_DEVICE=SIMGPU %pytest %s
"""Each kind of kernel, at sizes that leave a block partly full."""

import numpy as np
import pytest
from pdtest import check, random, run, run_generic
from shardtest import trace


def expect(program, inputs, expected, tolerance=1e-4, flags=()):
    check(run(trace(program, *inputs), *inputs, flags=flags), [expected], tolerance)


@pytest.mark.parametrize(
    "shape",
    [(3, 70001), (700, 33), (5, 1), (20001, 3), (2, 300, 37), (5, 4096), (300, 256), (3, 2, 128)],
)
@pytest.mark.parametrize("axis", [0, -1])
def test_reductions(shape, axis):
    x = random(*shape, dtype=np.int32)
    expect(lambda tf, x: tf.Sum(x, axis), [x], x.sum(axis))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float16, np.float64])
def test_shuffles_of_every_width(dtype):
    x = random(9, 1500, dtype=dtype)
    expect(lambda tf, x: tf.Max(x, 1), [x], x.max(1), 0)


def test_a_nan_wins_a_maximum():
    x = random(4, 3000)
    x[2, 1777] = np.nan
    expect(lambda tf, x: tf.Max(x, 1), [x], x.max(1), 0)


@pytest.mark.parametrize("shape", [(7, 10), (3, 5, 1000), (2, 20000)])
def test_softmax(shape):
    x = random(*shape)
    expect(lambda tf, x: tf.Softmax(x), [x], np.exp(x) / np.exp(x).sum(-1, keepdims=True), 1e-6)


def test_layer_normalisation():
    def program(tf, x, gain):
        centred = tf.Sub(x, tf.Mean(x, 1, keep_dims=True))
        return tf.Mul(
            tf.Mul(centred, tf.Rsqrt(tf.Mean(tf.Square(centred), 1, keep_dims=True))), gain
        )

    x, gain = random(24, 300), random(300)
    expect(program, [x, gain], (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * gain)


@pytest.mark.parametrize("order", [[0, 2, 1], [2, 1, 0], [1, 0, 2]])
def test_transposes(order):
    x = random(17, 33, 70)
    expect(lambda tf, x: tf.Transpose(x, order), [x], x.transpose(order), 0)


@pytest.mark.parametrize("disabled", ["", "cublas"])
@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_narrow_products_sum_in_f32(element, disabled, monkeypatch):
    monkeypatch.setenv("PDEV_GPU_DISABLE", disabled)
    a, b = np.ones((20, 4096), np.float32), np.float32(np.ones((4096, 1)) * np.arange(24))
    program = trace(
        lambda tf, a, b: tf.Cast(
            tf.MatMul(tf.Cast(a, out=[np.float16]), tf.Cast(b, out=[np.float16])),
            out=[np.float32],
        ),
        a,
        b,
    )
    check(run(program.replace("f16", element), a, b / 4), [a @ b / 4], 0)


@pytest.mark.parametrize("allowed", [False, True])
def test_tf32_only_on_request(allowed):
    a, b = np.full((64, 64), 1 + 2**-14, np.float32), np.eye(64, dtype=np.float32)
    flags = ["--allow-tf32"] if allowed else []
    expect(lambda tf, a, b: tf.MatMul(a, b), [a, b], a.round() if allowed else a, 0, flags)


@pytest.mark.parametrize("stride", [1, 2])
def test_convolution(stride):
    x, w = random(2, 9, 11, 5), random(3, 3, 5, 7)
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    expected = np.einsum("nhwcij,ijcf->nhwf", windows[:, ::stride, ::stride], w)
    steps = {"strides": [1, stride, stride, 1], "padding": "SAME"}
    expect(lambda tf, x, w: tf.Conv2D(x, w, **steps), [x, w], expected)


def test_the_sign_of_zero_survives_a_maximum():
    x = np.full((2, 600), -0.0, np.float32)
    x[1, 77] = 0
    assert np.signbit(run(trace(lambda tf, x: tf.Max(x, 1), x), x)[0]).tolist() == [True, False]


def test_maths_that_libdevice_lacks():
    body = """%own = math.ipowi %b, %b : i32
              %bits = math.ctpop %own : i32
              %power = math.fpowi %a, %bits : f32, i32
              %sin, %cos = math.sincos %power : f32
              %sum = arith.addf %sin, %cos : f32
              linalg.yield %sum : f32"""
    x, n = random(5), np.int32([1, 2, 3, 4, 0])
    power = x ** np.float32([1, 1, 4, 1, 1])
    check(run_generic("i;i->i", body, x, n, x), np.sin(power) + np.cos(power), 1e-4)


def test_more_scalars_than_one_kernel_has_parameters_for():
    xs = [random(1, seed=k) for k in range(130)]
    arguments = ", ".join(f"%x{k}: tensor<1xf32>" for k in range(130))
    steps = "".join(
        f"%e{k} = tensor.extract %x{k}[%at] : tensor<1xf32>\n"
        f"%s{k + 1} = arith.addf %s{k}, %e{k} : f32\n"
        for k in range(130)
    )
    source = f"""func.func @main({arguments}) -> f32 {{
      %at = arith.constant 0 : index
      %s0 = arith.constant 0.0 : f32
      {steps} return %s130 : f32
    }}"""
    check(run(source, *xs), [sum(xs)[0]], 1e-4)


@pytest.mark.parametrize("disabled", ["", "cublas"])
@pytest.mark.parametrize("columns", [5, 64])
def test_a_bias_and_a_relu_keep_a_nan(columns, disabled, monkeypatch):
    monkeypatch.setenv("PDEV_GPU_DISABLE", disabled)
    x, w, bias = random(70, 9), random(columns, 9), random(columns + 1)
    x[3, 4] = np.nan

    def layer(tf, x, w, bias):
        misaligned = tf.Slice(bias, [1], [columns])
        return tf.Relu(tf.BiasAdd(tf.MatMul(x, w, transpose_b=True), misaligned))

    expect(layer, [x, w, bias], np.maximum(x @ w.T + bias[1:], 0))
