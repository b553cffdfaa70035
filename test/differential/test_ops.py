"""Each op family on seeded random shapes and attributes, against TensorFlow itself."""

import numpy as np
import tensorflow as tf
from compare import compare, with_gradients
from tensorflow.compiler.tf2xla.python import xla


def test_broadcasting(r):
    dtype, shape = r.pick(np.float32, np.float64, np.int8, np.int32, np.int64), r.shape()
    x = r.array(*shape, dtype=dtype)
    y = r.array(*[r.pick(1, size) for size in shape][r.int(0, 1) :], dtype=dtype)
    y = np.where(y == 0, dtype(1), y)
    ops = [tf.add, tf.multiply, tf.maximum, tf.math.floordiv, tf.math.floormod, tf.less]
    compare(lambda x, y: [op(x, y) for op in ops] + [tf.where(x > y, x, -y), tf.sign(x)], x, y)


def test_reductions(r):
    x, keep = r.array(*r.shape()), r.pick(False, True)
    axes = [axis - r.pick(0, x.ndim) for axis in range(x.ndim) if r.pick(False, True)]
    axis, exclusive, reverse = r.int(-x.ndim, x.ndim - 1), r.pick(False, True), r.pick(False, True)
    ops = [tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_logsumexp]

    def reduce(x):
        others = [tf.cumsum(x, axis, exclusive, reverse), tf.argmin(x, axis), tf.sort(x, axis)]
        return [op(x, axes, keep) for op in ops] + others

    compare(with_gradients(reduce), x)


def test_slices(r):
    x = r.array(*r.shape())

    def entry(size):
        bounds = [r.pick(None, r.int(-size - 1, size + 1)) for _ in range(2)]
        return r.pick(slice(*bounds, r.pick(1, 2, -1, -3)), r.int(-size, size - 1))

    key = [entry(size) for size in x.shape[r.int(0, 1) :]]
    key.insert(r.int(0, len(key)), None)
    compare(with_gradients(lambda x: x[(..., *key)]), x)


def test_rearranging(r):
    x = r.array(*r.shape())
    axis, order, repeats = r.int(0, x.ndim - 1), r.rng.permutation(x.ndim), r.ints(x.ndim, 1, 2)
    padding = [r.ints(2, 0, size - 1) for size in x.shape]
    mode = r.pick("CONSTANT", "REFLECT", "SYMMETRIC")

    def rearrange(x):
        joined = [tf.concat([x, 2 * x], axis), tf.stack(tf.unstack(x, axis=axis))]
        moved = [tf.transpose(x, order), tf.reverse(x, [axis]), tf.roll(x, 2, axis)]
        return [*joined, *moved, tf.tile(x, repeats), tf.pad(x, padding, mode)]

    compare(with_gradients(rearrange), x)


def test_gather_and_scatter(r):
    x = r.array(*r.shape(2))
    batch = r.int(0, 1)
    axis = r.int(batch, x.ndim - 1)
    at = r.indices(x.shape[axis], *x.shape[:batch], *r.ints(r.int(0, 2), 1, 3))
    rows = r.indices(x.shape[0], x.shape[0], 1)

    def index(x, at, rows):
        gathered = [tf.gather(x, at, axis=axis, batch_dims=batch), tf.gather_nd(x, rows)]
        summed = tf.math.unsorted_segment_sum(x, rows[:, 0], x.shape[0] + 1)
        return [*gathered, summed, tf.tensor_scatter_nd_add(x, rows, x * x)]

    compare(with_gradients(index), x, at, rows)


def test_products(r):
    (b, i, j, k), flips = r.ints(4, 1, 20), [r.pick(False, True) for _ in range(2)]
    x = r.array(r.pick(1, b), *((k, i) if flips[0] else (i, k)))
    y = r.array(b, *((j, k) if flips[1] else (k, j)))
    equation = r.pick("...ij,...ij->...j", "bij,cik->bkc", "bij,bij->")
    # The gradient takes a sine, in which the last bits of a sum of thousands would show.
    count = x.size if equation.endswith("->") else 1
    compare(
        with_gradients(lambda x, y: [tf.matmul(x, y, *flips), tf.einsum(equation, x, x) / count]),
        x,
        y,
        tolerance=2e-3,
    )


def test_windows(r):
    rank, channels, padding = r.int(1, 3), r.int(1, 5), r.pick("SAME", "VALID")
    window, strides = r.ints(rank, 1, 3), r.ints(rank, 1, 3)
    x = r.array(r.int(1, 2), *r.ints(rank, 3, 8), channels)
    filters = r.array(*window, channels, r.int(1, 20))

    def slide(x, filters):
        pools = [pool(x, window, strides, padding) for pool in (tf.nn.max_pool, tf.nn.avg_pool)]
        return [tf.nn.convolution(x, filters, strides, padding), *pools]

    compare(with_gradients(slide), x, filters, tolerance=1e-3)


def test_resizing(r):
    x, size = r.array(2, *r.ints(2, 1, 7), 3), r.ints(2, 1, 11)
    method = r.pick("bilinear", "nearest", "bicubic")
    compare(with_gradients(lambda x: tf.image.resize(x, size, method)), x)


def test_stateless_random(r):
    shape = r.shape(0)

    def draw(seed):
        whole = tf.random.stateless_uniform(shape, seed, -5, 99, tf.int32)
        return (
            tf.random.stateless_uniform(shape, seed),
            tf.random.stateless_normal(shape, seed),
            whole,
        )

    compare(draw, r.indices(1000, 2), tolerance=1e-5)


def test_control_flow(r):
    x = r.array(r.int(1, 5), r.int(1, 5))

    def iterate(x, limit):
        def step(i, y):
            return i + 1, tf.cond(i % 2 == 0, lambda: tf.tanh(y) * x, lambda: y + 1)

        looped = tf.while_loop(lambda i, _: i < limit, step, [0, x])[1]
        return looped, tf.scan(lambda total, row: total * 0.5 + row, x), tf.map_fn(tf.cos, x)

    compare(iterate, x, np.int32(r.int(0, 5)))
    compare(with_gradients(iterate), x, np.int32(r.int(1, 5)))


def test_nested_gradients(r):
    def iterate(x, limit):
        def repeat(y, count):
            return tf.while_loop(lambda j, _: j < count, lambda j, z: (j + 1, tf.sin(z)), [0, y])[1]

        def step(i, y):
            def inner():
                return tf.cond(i > 1, lambda: repeat(y, i) * x, lambda: tf.exp(-y * y))

            return i + 1, tf.cond(i % 3 == 1, lambda: repeat(y * y, 2), inner)

        return tf.while_loop(lambda i, _: i < limit, step, [0, x])[1]

    compare(with_gradients(iterate), r.array(r.int(1, 4), 2), np.int32(r.int(3, 6)))


def test_tensor_arrays(r):
    x = r.array(r.int(2, 5), 2, 3)

    def use(x, order):
        items = tf.TensorArray(x.dtype, x.shape[0], element_shape=x.shape[1:]).scatter(order, x)
        return items.concat(), items.gather(order[:2]), items.read(1)

    compare(use, x, np.int32(r.rng.permutation(len(x))))


def test_sizes_from_the_data(r):
    x, method = r.array(2, 7, 7, 3), r.pick("bilinear", "nearest")

    def resize(x, size):
        return tf.image.resize(x[:, : size[0]], size[::-1] + 2, method)

    compare(with_gradients(resize), x, np.int32(r.ints(2, 1, 7)))
    stride, padding = r.int(1, 2), r.pick("SAME", "VALID")
    operands = x, r.array(4, 4, 3, 2), np.int32(r.int(1, 4))
    compare(lambda x, w, n: tf.nn.conv2d(x, w[:n], stride, padding), *operands)


def test_seeded_stateful_random(r):
    shape, seed = r.shape(), r.int(1, 99)
    generator = tf.random.Generator.from_seed(seed)

    def draw(x):
        kinds = [tf.random.uniform, tf.random.normal, tf.random.truncated_normal]
        drawn = [kind(shape, seed=seed) for kind in kinds] + [generator.normal(shape)]
        drawn += [tf.random.uniform(shape, 3, 50, tf.int64, seed), tf.random.shuffle(x, seed)]
        return [*drawn, tf.random.gamma(shape, tf.abs(x), seed=seed)]

    def twice(x):
        def step(i, _):
            return i + 1, draw(x)

        # TensorFlow's parallel iterations would race for the generators.
        return tf.while_loop(lambda i, _: i < 2, step, [0, draw(x)], parallel_iterations=1)

    compare(twice, r.array(7))


def test_sampling(r):
    def draw(x, seed):
        shuffled = tf.random.experimental.stateless_shuffle(x, seed)
        alphas = tf.concat([tf.abs(x[0]), [1]], 0)
        gammas = tf.random.stateless_gamma([9, alphas.shape[0]], seed, alphas)
        return tf.random.stateless_categorical(x[:1], 9, seed), shuffled, gammas

    compare(draw, r.array(r.int(1, 6), 5), r.indices(1000, 2))


def test_colours(r):
    def adjust(x):
        kinds = [tf.image.adjust_hue, tf.image.adjust_saturation, tf.image.adjust_contrast]
        return [kind(x, amount) for kind, amount in zip(kinds, [-0.3, 1.4, 0.6], strict=True)]

    compare(adjust, np.float32(r.rng.uniform(size=(2, 3, 4, 3))))


def test_linear_systems_and_spectra(r):
    n, adjoint = r.int(1, 6), r.pick(False, True)
    a, b = r.array(2, n, n, dtype=np.float64), r.array(2, n, 3, dtype=np.float64)
    compare(with_gradients(lambda a, b: [tf.linalg.solve(a, b, adjoint), tf.linalg.inv(a)]), a, b)
    compare(lambda x: tf.abs(tf.signal.stft(x, 4 * n, n)), r.array(2, 40))


def test_fused_optimizers(r):
    v = [tf.Variable(np.abs(r.array(3, 4))) for _ in range(3)]
    nesterov, ops = r.pick(False, True), tf.raw_ops

    def step(g):
        var, m, s = (variable.handle for variable in v)
        ops.ResourceApplyGradientDescent(var=var, alpha=0.1, delta=g)
        shared = {"var": var, "lr": 0.1, "grad": g}
        ops.ResourceApplyAdagradV2(accum=s, epsilon=0.01, **shared)
        ops.ResourceApplyRMSProp(ms=s, mom=m, rho=0.9, momentum=0.5, epsilon=0.01, **shared)
        shared["use_nesterov"] = nesterov
        ops.ResourceApplyMomentum(accum=m, momentum=0.8, **shared)
        ops.ResourceApplyKerasMomentum(accum=m, momentum=0.8, **shared)
        betas = {"beta1_power": 0.7, "beta2_power": 0.8, "beta1": 0.9, "beta2": 0.95}
        ops.ResourceApplyAdam(m=m, v=s, epsilon=0.01, **betas, **shared)
        return [variable + 0 for variable in v]

    compare(step, r.array(3, 4))


def test_items_of_different_shapes(r):
    x = r.array(r.int(3, 6), 2)

    def prefixes(x, count):
        def step(i, total, items):
            part = tf.sin(x[: i + 1])
            return i + 1, total + tf.reduce_sum(part * part), items.write(i, part)

        start = 0, 0.0, tf.TensorArray(x.dtype, count, infer_shape=False)
        _, total, items = tf.while_loop(lambda i, *_: i < count, step, start)
        return total, items.concat(), items.read(1)

    compare(with_gradients(prefixes), x, np.int32(3))


def test_broadcast_of_a_size_from_the_data(r):
    def centre(x, count):
        return (x - x[:count]) ** 2

    for count in 1, 4:
        compare(with_gradients(centre), r.array(4, 3), np.int32(count))


def test_segments_and_partitions(r):
    x, ids = r.array(6, 2), np.sort(np.int32(r.ints(6, 0, 4)))
    kinds = [getattr(tf.math, f"segment_{kind}") for kind in ["sum", "mean", "prod", "max", "min"]]

    def group(x, ids):
        others = [*tf.dynamic_partition(x, ids % 2, 2), *tf.unique_with_counts(ids)]
        diagonal = tf.linalg.tensor_diag_part(tf.linalg.tensor_diag(x))
        return [kind(x, ids) for kind in kinds], others, diagonal, tf.math.reduce_euclidean_norm(x)

    compare(group, x, ids)


def test_extremes_of_infinities_and_nans(r):
    def draw(*shape):
        return r.rng.choice(np.float32([-np.inf, np.inf, np.nan, -1, 2]), shape)

    def combine(x, rows, ids):
        scatters = [tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_min]
        unsorted = [tf.math.unsorted_segment_max, tf.math.unsorted_segment_min]
        return (
            [scatter(x, ids[:, None], rows) for scatter in scatters],
            [segment(rows, ids, 5) for segment in unsorted],
            [segment(rows, ids) for segment in [tf.math.segment_max, tf.math.segment_min]],
        )

    compare(combine, draw(5, 8), draw(6, 8), np.sort(np.int32(r.ints(6, 0, 4))))


def test_casts_saturate(r):
    # TensorFlow saturates only in whole vectors.
    x = r.array(256) * np.float32(r.pick(200, 50000))
    compare(lambda x: [tf.cast(x, t) for t in (tf.uint8, tf.int8, tf.uint16, tf.int16)], x)


def test_updates_of_slices(r):
    variable = tf.Variable(r.array(5, 3))

    @tf.function(jit_compile=True)
    def clamped(x, rows, at):
        return xla.dynamic_update_slice(x, rows, [at, 0]), xla.dynamic_slice(x, [at, 1], [2, 2])

    def update(x, at):
        variable[at].assign(x[0])
        return clamped(variable + 0, x, at)

    compare(update, r.array(2, 3), np.int32(r.int(0, 4)))


def test_gradient_penalty(r):
    def penalty(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            pooled = tf.nn.max_pool(x * x, 3, 2, "SAME") ** 2
        return tape.gradient(pooled, x)

    compare(with_gradients(penalty), r.array(2, 5, 4, 3), tolerance=2e-3)


def test_all_and_any_of_replaced_rows(r):
    def reduce(ids, rows):
        return [
            reduction(tf.tensor_scatter_nd_update(tf.fill([4, 2], start), ids, rows))
            for reduction in (tf.reduce_all, tf.reduce_any)
            for start in (False, True)
        ]

    # The first row is replaced again.
    ids, rows = r.indices(4, 5, 1), np.full((5, 2), r.pick(False, True))
    ids[-1], rows[r.int(0, 1), 0] = ids[0], not rows[0, 0]
    compare(reduce, ids, rows)
