"""Random programs, in random forms and layouts. PDEV_SEED and PDEV_SEEDS choose them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.scipy import linalg, special
from jaxtest import compare, compare_at_random

FLOATS = [np.float32, np.float64, np.float16, jnp.bfloat16]
COMPLEXES = [np.complex64, np.complex128]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
NUMBERS = [*FLOATS, *COMPLEXES, *INTEGERS]
F8 = [jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.float8_e4m3fnuz, jnp.float8_e5m2fnuz]
F8 += [jnp.float8_e4m3, jnp.float8_e3m4, jnp.float8_e4m3b11fnuz]
SPECIAL = np.array([0, -0.0, 1, -1, 0.5, -2.5, 1e10, -1e10, np.inf, -np.inf, np.nan], np.float32)


def draw(r, shape, dtype=np.float32):
    values = r.rng.normal(0.3, 1, shape)
    if jnp.issubdtype(dtype, np.complexfloating):
        values = values + 1j * r.rng.normal(0.3, 1, shape)
    return np.asarray(values if jnp.issubdtype(dtype, np.inexact) else np.int64(values * 30), dtype)


def whole(r, shape, dtype):
    """Small whole numbers, whose sums are exact in any order."""
    return np.asarray(r.rng.integers(0, 4, shape)).astype(dtype)


def test_chains_of_ops(r):
    def pad(x):
        config = [(r.int(-1, 2), r.int(0, 2), r.int(0, 1)) for _ in x.shape]
        return lambda x: lax.pad(x, np.array(1, x.dtype), config)

    def cut(x):
        starts, sizes = r.ints(x.ndim, -2, 7), [r.int(min(n, 1), n) for n in x.shape]
        return lambda x: lax.dynamic_slice(x, [s + (x.sum() > 9) for s in starts], sizes)

    def along(function):
        return lambda x: lambda x, axis=r.int(0, x.ndim - 1): function(x, axis)  # noqa: B008

    steps = [
        pad,
        cut,
        along(jnp.flip),
        along(jnp.sort),
        along(lambda x, axis: jnp.cumsum(x, axis) % 5),
        along(lambda x, axis: lax.cummax(x, axis, reverse=True)),
        along(lambda x, axis: jnp.moveaxis(x, axis, 0)),
        along(lambda x, axis: jnp.concatenate([x, x[..., ::-1] + 1], axis)),
        along(lambda x, axis: x + x.sum(axis, keepdims=True) % 3),
        along(lambda x, axis: jnp.roll(x, 2, axis)),
        along(lambda x, axis: jnp.take_along_axis(x, jnp.argsort(-x, axis), axis)),
        lambda x: lambda x: x.reshape(x.shape[::-1]),
        lambda x: lambda x: (x @ x.reshape(-1, x.shape[-1]).T[:, :3]) % 7,
        lambda x: lambda x: lax.cond(x.sum() % 2 == 0, lambda: x + 1, lambda: x * 2),
        lambda x: lambda x: lax.fori_loop(0, 3, lambda i, y: (y + x * i.astype(x.dtype)) % 9, x),
    ]
    first = whole(r, r.ints(r.int(1, 3), 2, 6), r.pick(np.float32, np.int32, np.float64, np.int64))
    chain, value = [], jnp.asarray(first)
    while len(chain) < 8:
        step = r.pick(*steps)(value)
        if 0 < (following := step(value)).size < 2000:
            chain, value = [*chain, step], following

    def function(x):
        return [x := step(x) for step in chain]

    compare_at_random(r, function, first)


@pytest.mark.parametrize("dtypes", [FLOATS, COMPLEXES], ids=["real", "complex"])
def test_functions(r, dtypes):
    names = "abs sign exp expm1 log log1p sqrt sin cos tan tanh sinh cosh asin acos atan asinh"
    x, y = (draw(r, shape, dtype) for shape, dtype in [(r.shape(), r.pick(*dtypes))] * 2)

    def function(x, y):
        unary = [getattr(lax, name)(x) for name in f"{names} acosh atanh rsqrt logistic".split()]
        return *unary, x / y, x * y, lax.pow(abs(x).astype(x.dtype), y), x == y

    compare_at_random(r, function, x, y)


def test_special_functions(r):
    x = draw(r, [40], r.pick(np.float32, np.float64))

    def function(x):
        unary = [lax.erf, lax.erfc, lax.lgamma, lax.bessel_i0e, lax.bessel_i1e, lax.cbrt]
        size = abs(x) + 0.1
        others = special.polygamma(2, size), lax.zeta(size + 1, size), lax.digamma(size + 2)
        return *(f(x) for f in unary), *others, lax.erf_inv(jnp.tanh(x) * 0.99)

    compare_at_random(r, function, x)


def test_integers_at_their_edges(r):
    info = np.iinfo(r.pick(*INTEGERS))
    edges = [0, 1, 2, 7, info.bits - 1, info.bits, info.max, info.min, info.min + 1]
    x, y = np.meshgrid(*[np.array(edges + [-1] * (info.min < 0), info.dtype)] * 2)

    def function(x, y):
        shifts = lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic
        binary = [f(x, y) for f in (*shifts, lax.div, lax.rem, lax.max, lax.lt)]
        return *binary, lax.clz(x), lax.population_count(x), lax.sign(x), x.astype(np.float32)

    compare_at_random(r, function, x, y)


def test_floats_at_their_edges(r):
    def function(x, y):
        casts = [x.astype(dtype) for dtype in [*INTEGERS, bool, np.float16]]
        rounded = jnp.round(x), lax.round(x), lax.reduce_precision(x, 5, 3), lax.rem(x, y)
        return *casts, *rounded, lax.max(x, y), x <= y, x != y, jnp.sort(x), lax.top_k(x, 4)

    compare_at_random(r, function, *np.meshgrid(SPECIAL, SPECIAL))


@pytest.mark.parametrize("dtype", F8, ids=lambda x: x.__name__)
def test_every_float_of_8_bits(dtype):
    def function(x, wide):
        return x.astype(np.float32), wide.astype(dtype), x * x[::-1], x < x[::-1]

    every = np.arange(256, dtype=np.uint8).view(dtype)
    sizes = np.unique(np.abs(every.astype(np.float32)))
    wide = np.concatenate([sizes, -(sizes[1:] + sizes[:-1]) / 2, sizes * 1.1, SPECIAL])
    compare(function, every, wide)


@pytest.mark.parametrize("dtype", [jnp.float4_e2m1fn, jnp.float8_e8m0fnu], ids=lambda x: x.__name__)
def test_every_float_of_a_scaled_block(dtype):
    def function(x, wide):
        return x.astype(np.float32), wide.astype(dtype), x < x[::-1], lax.sort(x[::-1])

    every = np.arange(min(2 ** jnp.finfo(dtype).bits, 255), dtype=np.uint8).view(dtype)
    sizes = np.unique(every.astype(np.float64))
    wide = np.concatenate([sizes, (sizes[1:] + sizes[:-1]) / 2, sizes * 1.1, SPECIAL[:-1]])
    compare(function, every, wide.astype(np.float32))


@pytest.mark.parametrize(
    "dtype", [jnp.int2, jnp.uint2, jnp.int4, jnp.uint4], ids=lambda x: x.__name__
)
def test_every_small_integer(dtype):
    def function(x, wide):
        return x.astype(np.int32), x.astype(np.float32) * 0.5, wide.astype(dtype), x

    compare(function, np.arange(16).astype(dtype), np.arange(-20, 20, dtype=np.int8))


@pytest.mark.parametrize("case", range(3))
def test_gather_and_scatter(r, case):
    """With batching dimensions, windows, and indices out of range."""
    dtype, shape, batch = r.pick(*NUMBERS), r.ints(r.int(1, 3), 1, 6), r.int(1, 3)
    rank, count = len(shape), r.int(1, 5)
    indexed = tuple(map(int, r.rng.permutation(rank)[: r.int(1, rank)]))
    sizes = [r.int(1, n) for n in shape]
    dropped = tuple(dim for dim in range(rank) if sizes[dim] == 1 and r.pick(True, False))
    offsets = tuple(sorted(map(int, r.rng.permutation(rank - len(dropped) + 1)[1:])))
    x = whole(r, [batch, *shape], dtype)
    indices = r.rng.integers(-1, 6, [batch, count, len(indexed)]).astype(r.pick("i4", "i8", "u1"))
    mode = r.pick("clip", "fill")
    is_real = dtype not in COMPLEXES
    scatters = [lax.scatter_add, *[lax.scatter_max, lax.scatter_min] * is_real, lax.scatter_mul]

    def function(x, indices):
        numbers = lax.GatherDimensionNumbers(offsets, dropped, indexed)
        rows = lax.gather(x, indices, numbers, sizes, mode="clip")
        numbers = lax.ScatterDimensionNumbers(offsets, dropped, indexed)
        return rows, *(f(x, indices, rows, numbers, mode=mode) for f in scatters)

    compare_at_random(r, jax.vmap(function), x, indices)


def test_scatter_that_replaces_or_applies(r):
    def function(x, rows, updates):
        return x.at[rows].set(updates, mode="drop"), x.at[rows].apply(lambda y: y * y + 1)

    x = whole(r, [7, 3], r.pick(*NUMBERS))
    compare_at_random(r, function, x, r.rng.permutation(9)[:5], whole(r, [5, 3], x.dtype))


def test_a_scatter_applies_any_function_once_for_each_update(r):
    def function(x, rows, updates):
        return x.at[rows].apply(lambda y: (y * y + 1) % 11), x.at[rows].multiply(updates * 1j)

    count, dtype = r.int(2, 90), r.pick(np.float32, np.int32)
    rows, updates = r.rng.integers(-9, 12, count), whole(r, [count, 3], dtype) % 2 + 1
    x = whole(r, [7, 3], dtype)
    compare_at_random(r, function, x, rows, updates)
    compare(function, x, rows, updates, flags=["--devices=SIMGPU:0"])


def test_a_few_slices_of_a_large_tensor(r):
    def function(x, i, j):
        return x[i, :, j], x[i, 1:3, j], x.at[i, 0, j].add(1)

    indices = r.rng.integers(20, size=(2, 3))
    compare_at_random(r, function, whole(r, [20, 4, 20], r.pick(*COMPLEXES)), *indices)


def test_sorts(r):
    shape = r.shape()
    axis, keys = r.int(0, len(shape) - 1), r.int(1, 2)

    def function(*x):
        return lax.sort(x, axis, is_stable=True, num_keys=keys), lax.top_k(x[1], shape[-1] // 2)

    dtypes = r.pick(*NUMBERS), r.pick(*FLOATS, *INTEGERS), r.pick(*NUMBERS)
    compare_at_random(r, function, *(whole(r, shape, dtype) for dtype in dtypes))


def test_reductions(r):
    x = whole(r, r.shape(), r.pick(*FLOATS, *INTEGERS))
    axis, zero = r.int(0, x.ndim - 1), np.array(0, x.dtype)

    def function(x):
        def combine(a, b):
            return a[0] + b[0], lax.max(a[1], b[1])

        pair = lax.reduce((x, x), (zero, zero), combine, [axis])
        plain = x.max(), (x > 1).any(axis), x.argmax(axis), x.argmin(axis), x.cumprod(axis)
        return pair, *plain, lax.cumlogsumexp(x.astype(np.float32), axis)

    compare_at_random(r, function, x)


def test_a_long_reduction_keeps_the_order_of_its_terms(r):
    shape = r.rng.permutation([r.int(1, 3), r.int(2, 40), r.int(30, 1200)])
    axes = sorted(r.rng.permutation(3)[: r.int(1, 3)].tolist())

    def function(scales, offsets):
        def compose(f, g):
            return f[0] * g[0], f[1] * g[0] + g[1]

        return lax.reduce((scales, offsets), (np.uint32(3), np.uint32(5)), compose, axes)

    compare_at_random(r, function, 2 * whole(r, shape, np.uint32) + 1, whole(r, shape, np.uint32))


def test_windows(r):
    x = whole(r, r.ints(r.int(1, 3), 4, 8), r.pick(np.float32, np.float64, jnp.bfloat16))
    sizes, strides, spreads, dilations = (r.ints(x.ndim, 1, n) for n in (3, 3, 2, 2))
    pads = [(r.int(0, size - 1), r.int(0, size - 1)) for size in sizes]

    def function(x):
        def pool(x):
            return lax.reduce_window(x, -np.inf, lax.max, sizes, strides, pads)

        zero = np.array(0, x.dtype)
        sums = lax.reduce_window(x, zero, lax.add, sizes, strides, pads, spreads, dilations)
        return sums, pool(x), jax.grad(lambda x: pool(x).sum())(x)

    compare_at_random(r, function, x)


@pytest.mark.parametrize("case", range(2))
def test_convolutions(r, case):
    rank, groups, dtype = r.int(1, 3), r.int(1, 3), r.pick(np.float32, np.float64, np.complex64)
    first, digits = r.pick(True, False), "012"[:rank]
    x = whole(r, [r.int(1, 3), groups * (inner := r.int(1, 3)), *r.ints(rank, 5, 7)], dtype)
    kernel = whole(r, [groups * r.int(1, 3), inner, *r.ints(rank, 1, 3)], dtype)
    labels = f"NC{digits}", f"OI{digits}", f"NC{digits}"
    if not first:
        x, kernel = np.moveaxis(x, 1, -1), np.moveaxis(kernel, [0, 1], [-1, -2])
        labels = f"N{digits}C", f"{digits}IO", f"N{digits}C"
    strides, spreads, dilations = (r.ints(rank, 1, 2) for _ in range(3))
    pads = [(r.int(-1, 2), r.int(1, 2)) for _ in range(rank)]

    def function(x, kernel):
        def convolve(*both):
            return lax.conv_general_dilated(
                *both, strides, pads, spreads, dilations, labels, groups
            )

        result, backward = jax.vjp(convolve, x, kernel)
        return result, backward(jnp.ones_like(result))

    compare_at_random(r, function, x, kernel)


def test_products(r):
    dtype, (b, m, n, k) = r.pick(*NUMBERS), r.ints(4, 1, 9)

    def function(x, y):
        sums = jnp.einsum("mbk,knb->bnm", x, y), jnp.einsum("mbk,knb->", x[:1, :1], y[:, :1, :1])
        reordered = jnp.tensordot(x, y, 1).transpose(2, 0, 3, 1)
        steps = lax.map(lambda row: row @ y[..., 0], x)
        return *sums, reordered, steps, x[None] @ y[None, None, ..., 0].repeat(m, 1)

    compare_at_random(r, function, whole(r, [m, b, k], dtype), whole(r, [k, n, b], dtype))


@pytest.mark.parametrize("length", [1, 12, 96, 257, 1024])
def test_fourier_transforms(r, length):
    def function(z):
        spectrum = jnp.fft.rfft(z.real)
        return jnp.fft.fft(z), jnp.fft.ifft2(z), spectrum, jnp.fft.irfft(spectrum, length)

    compare_at_random(r, function, draw(r, [2, 3, length], r.pick(*COMPLEXES)))


def test_linear_algebra(r):
    n, dtype, lower = r.int(1, 9), r.pick(np.float32, np.float64, *COMPLEXES), r.pick(True, False)
    trans = r.int(0, 2)

    def function(x, right):
        square = x + 6 * jnp.eye(n, dtype=dtype)
        hermitian = square @ square.conj().mT
        values, vectors = jnp.linalg.eigh(hermitian)
        return (
            jnp.linalg.cholesky(hermitian),
            linalg.solve_triangular(square, right, trans, lower),
            jnp.linalg.solve(square, right),
            jnp.linalg.slogdet(square),
            jnp.linalg.qr(right),
            values,
            vectors * values[:, None] @ vectors.conj().mT,
        )

    compare_at_random(r, function, draw(r, [3, n, n], dtype), draw(r, [3, n, 4], dtype))


@pytest.mark.parametrize("rank", [1, 9])
def test_singular_values(r, rank):
    (m, n), dtype = r.ints(2, 1, 9), r.pick(np.float32, np.float64, *COMPLEXES)

    def function(x):
        u, values, vh = jnp.linalg.svd(x)
        size = min(m, n)
        product = u[..., :size] * values[:, None] @ vh[:, :size]
        # With 1 added, what should be 0 is compared at the right scale.
        identities = u @ u.conj().mT + 1, vh @ vh.conj().mT + 1
        return product, *identities, jnp.linalg.svdvals(x) + 1

    compare_at_random(r, function, draw(r, [2, m, rank], dtype) @ draw(r, [2, rank, n], dtype))


def test_random_numbers(r):
    shape, dtype = r.shape(), r.pick(np.uint8, np.uint32, np.uint64)

    def function(seed):
        key, algorithms = jax.random.wrap_key_data(seed[:2]), lax.RandomAlgorithm
        generated = [
            lax.rng_bit_generator(seed, shape, dtype, algorithm)
            for algorithm in (algorithms.RNG_THREE_FRY, algorithms.RNG_PHILOX)
        ]
        return generated, jax.random.normal(key, shape), jax.random.permutation(key, 9)

    compare_at_random(r, function, r.rng.integers(2**32, size=4).astype(np.uint32))


def test_control_flow(r):
    def function(x, index):
        def step(state, row):
            return jnp.tanh(state + row), state * row

        def loss(x):
            return sum(part.sum() for part in lax.scan(jax.checkpoint(step), x[0], x))

        halved = lax.while_loop(lambda y: abs(y).max() > 0.1, lambda y: y / 2, x)
        return jax.grad(loss)(x), halved, lax.switch(index, [jnp.sin, jnp.cos, jnp.abs], x)

    compare_at_random(r, function, draw(r, r.shape(2)), np.int32(r.int(-1, 4)))


@jax.enable_x64()
def test_a_scalar_of_16_bytes_reaches_a_kernel():
    compare(
        lambda x, v: lax.pad(x, v, [(1, 1, 0), (2, 2, 1)]),
        np.ones((2, 3), complex),
        np.array(2 - 3j),
    )


def test_a_convolution_without_results():
    compare(
        lambda x, w: lax.conv(x, w, (1,), "VALID"), np.ones((1, 2, 3), "f"), np.ones((4, 2, 5), "f")
    )
