"""Complex numbers, Fourier transforms, factorisations and special functions."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from compare import compare, with_gradients


def draw(r, *shape, dtype):
    real = r.array(*shape, dtype=np.float64)
    is_complex = np.dtype(dtype).kind == "c"
    return (real + 1j * r.array(*shape) if is_complex else real).astype(dtype)


def on_parts(function):
    """Gradients flow to real inputs, from the magnitudes of the results."""

    def real(x, y):
        results = tf.nest.flatten(function(tf.complex(x, y)))
        return [*results, *map(tf.abs, results)]

    return with_gradients(real)


def test_complex_arithmetic(r):
    unary = [tf.exp, tf.math.log, tf.sqrt, tf.math.rsqrt, tf.sin, tf.cos, tf.tanh, tf.square]
    unary += [tf.math.reciprocal, tf.math.conj, tf.negative, tf.math.log1p, tf.math.expm1]

    def function(z):
        sums = tf.reduce_sum(z, 0), tf.reduce_mean(z), tf.cumsum(z, 1), tf.add_n([z, z * z])
        products = tf.matmul(z, z, adjoint_a=True), tf.einsum("ij,kj->ki", z, z + 1j)
        batched = tf.matmul(z[None], z[None], adjoint_b=True)
        moved = tf.linalg.adjoint(z), tf.gather(z, [1, 0, 1]), tf.pad(z, [[1, 0], [0, 2]])
        chosen = tf.where(tf.math.real(z) > 0, z, tf.ones_like(z)) / (z[:1] + 3) - z**2
        return [f(z) for f in unary], sums, products, batched, moved, chosen, tf.math.angle(z)

    dtype, shape = r.pick(np.float32, np.float64), r.ints(2, 2, 4)
    compare(on_parts(function), *(r.array(*shape, dtype=dtype) for _ in "xy"), tolerance=2e-3)


def test_complex_variables_and_loops(r):
    z = draw(r, 4, 3, dtype=r.pick(np.complex64, np.complex128))
    total = tf.Variable(z[0])
    compare(lambda z: [total.assign_add(z[1]), z == z[0], tf.cast(z, tf.float32)], z)
    compare(on_parts(lambda z: tf.scan(lambda a, row: a * row + 1, z)), z.real, z.imag)


def test_fourier_transforms(r):
    signal, shape = tf.signal, [2, *r.ints(2, 2, 6), r.pick(6, 7, 80, 67)]

    def function(z):
        kinds = signal.fft, signal.fft2d, signal.fft3d, signal.ifft, signal.ifft2d, signal.ifft3d
        x = tf.math.real(z)
        half, planes = signal.rfft(x, [shape[-1] + 3]), signal.rfft2d(x)
        return [f(z) for f in kinds], half, planes, signal.irfft(half), signal.irfft2d(planes)

    x, y = (r.array(*shape, dtype=np.float64) for _ in "xy")
    compare(on_parts(function), x, y)
    compare(lambda x: signal.irfft3d(signal.rfft3d(x)), x)
    compare(lambda x: signal.inverse_stft(signal.stft(x, 16, 4), 16, 4), r.array(2, 64))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_factorisations(r, dtype):
    n, lower, adjoint, full = r.int(1, 6), *(r.pick(False, True) for _ in range(3))
    linalg = tf.linalg

    def differentiable(x, right):
        square = x + 5 * tf.eye(n, dtype=dtype)
        hermitian = tf.matmul(square, square, adjoint_b=True) / 25
        values, vectors = linalg.eigh(hermitian)
        return (
            linalg.cholesky(hermitian),
            linalg.triangular_solve(square, right[0], lower, adjoint),
            linalg.solve(square, right, adjoint),
            linalg.det(hermitian),
            linalg.logdet(hermitian),
            linalg.qr(right),
            values,
            tf.abs(vectors),
        )

    def others(x, right):
        values, u, v = linalg.svd(right)
        singular = values, tf.abs(u), tf.abs(v), linalg.svd(x, compute_uv=False)
        return linalg.slogdet(x), linalg.lu(x), linalg.qr(right, full), linalg.eigvalsh(x), singular

    inputs = draw(r, 2, n, n, dtype=dtype), draw(r, 2, n, 3, dtype=dtype)
    compare(with_gradients(differentiable), *inputs, tolerance=2e-3)
    compare(others, *inputs)


def test_special_functions(r):
    def function(x):
        size, share = tf.abs(x) + 0.5, tf.sigmoid(x)
        quantiles = tf.math.erfinv(share * 2 - 1), tf.math.ndtri(share)
        return tf.math.lgamma(size), tf.math.lgamma(-share), tf.math.digamma(size), quantiles

    compare(with_gradients(function), r.array(30, dtype=r.pick(np.float32, np.float64)))


def test_float8_quantization_in_keras(r):
    layer, x = keras.layers.Dense(5), r.array(4, 6)
    layer.build(x.shape)
    layer.quantize("float8")

    def step(x):
        with tf.GradientTape() as tape:
            y = layer(x, training=True)
        return y, tape.gradient(y, [weight.value for weight in layer.trainable_weights])

    compare(step, x)
