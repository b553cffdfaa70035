# RUN: %pytest %s
"""Convolutions, pooling, normalization, resizing and image blocks, against NumPy."""

import numpy as np
import pytest
from pdtest import check, element_type, error, random, run, tensor, type_of

both = pytest.mark.parametrize("dynamic", [False, True])
formats = pytest.mark.parametrize("first", [False, True])


class Program:
    """Several ops in one function. Arrays become arguments, and lists i32 constants.

    A dynamic program knows only the channels of its images.
    """

    def __init__(self, dynamic=False, first=False):
        self.dynamic, self.first = dynamic, first
        self.arguments, self.inputs, self.lines, self.results, self.expected = [], [], [], [], []

    def lay_out(self, image):
        return np.moveaxis(image, -1, 1).copy() if self.first else image

    def per_dim(self, spatial, batch=1, channels=1):
        return [batch, channels, *spatial] if self.first else [batch, *spatial, channels]

    def format(self, rank):
        spatial = "DHW"[5 - rank :]
        return f"NC{spatial}" if self.first else f"N{spatial}C"

    def argument(self, array, shape=None):
        value = f"%arg{len(self.inputs)}", tensor(shape or array.shape, element_type(array.dtype))
        self.arguments.append(": ".join(value))
        self.inputs.append(array)
        return value

    def image(self, array):
        shape = self.per_dim("?" * (array.ndim - 2), "?", array.shape[-1])
        return self.argument(self.lay_out(array), shape if self.dynamic else None)

    def constant(self, values, dtype=np.int32):
        name, t = f"%v{len(self.lines)}", type_of(np.array(values, dtype))
        self.lines.append(f'{name} = "tf.Const"() <{{value = dense<{values}> : {t}}}> : () -> {t}')
        return name, t

    def operand(self, value):
        if isinstance(value, np.ndarray):
            return self.argument(value)
        return self.constant(value) if isinstance(value, list) else value

    def op(self, name, operands, expected, unchecked=0, **attributes):
        """`unchecked` counts further f32 results."""
        expected = expected if isinstance(expected, list) else [expected]
        names, types = zip(*map(self.operand, operands), strict=True)
        results = [tensor("*", element_type(value.dtype)) for value in expected]
        declared = results + [tensor("*")] * unchecked
        value = f"%v{len(self.lines)}"
        text = ", ".join(f"{key} = {spell(entry)}" for key, entry in attributes.items())
        self.lines.append(
            f'{value}:{len(declared)} = "tf.{name}"({", ".join(names)}) <{{{text}}}>'
            f" : ({', '.join(types)}) -> ({', '.join(declared)})"
        )
        self.results += [(f"{value}#{k}", t) for k, t in enumerate(results)]
        self.expected += expected

    def shape(self, image):
        name = f"%v{len(self.lines)}"
        self.lines.append(f'{name} = "tf.Shape"({image[0]}) : ({image[1]}) -> tensor<?xi32>')
        return name, "tensor<?xi32>"

    def source(self):
        names, types = (", ".join(column) for column in zip(*self.results, strict=True))
        body = "\n".join([*self.lines, f"return {names} : {types}"])
        return f"func.func @main({', '.join(self.arguments)}) -> ({types}) {{\n{body}\n}}"

    def check(self, tolerance=1e-5):
        results = run(self.source(), *self.inputs, declared_types=self.dynamic)
        check(results, self.expected, tolerance)

    def error(self):
        return error(self.source(), *self.inputs, declared_types=self.dynamic)


def spell(value):
    if isinstance(value, str):
        return f'"{value}"'
    return f"{value} : f32" if isinstance(value, float) else str(value).lower()


def windows(shape, sizes, strides, padding, dilations=None):
    """The window counts, and each window with its taps and elements that are not padding."""
    axes = []
    for k, (extent, size, stride) in enumerate(zip(shape, sizes, strides, strict=True)):
        dilation = dilations[k] if dilations else 1
        span = (size - 1) * dilation + 1
        total = max((-(-extent // stride) - 1) * stride + span - extent, 0)
        named = {"VALID": (0, 0), "SAME": (total // 2, total - total // 2)}
        low, high = named[padding] if isinstance(padding, str) else padding[k]
        starts = range(-low, extent + high - span + 1, stride)
        axes.append([[start + tap * dilation for tap in range(size)] for start in starts])
    counts = tuple(map(len, axes))

    def members(position):
        for tap in np.ndindex(*sizes):
            at = tuple(axis[o][t] for axis, o, t in zip(axes, position, tap, strict=True))
            if all(0 <= i < extent for i, extent in zip(at, shape, strict=True)):
                yield tap, (slice(None), *at)

    return counts, [((slice(None), *o), list(members(o))) for o in np.ndindex(*counts)]


def padding_attributes(program, padding):
    if isinstance(padding, str):
        return {"padding": padding}
    pairs = program.per_dim(padding, (0, 0), (0, 0))
    return {"padding": "EXPLICIT", "explicit_paddings": [n for pair in pairs for n in pair]}


def add_convolution(program, name, extents, sizes, strides, dilations, padding, channels, dtype):
    groups, depth, features = channels
    x = random(2, *extents, groups * depth, dtype=dtype)
    w = random(*sizes, depth, groups * features, dtype=dtype, seed=1)
    counts, positions = windows(extents, sizes, strides, padding, dilations)
    dy = random(2, *counts, groups * features, dtype=dtype, seed=2)
    xs, ws, dys = (a.astype(float).reshape(*a.shape[:-1], groups, -1) for a in (x, w, dy))
    y, dx, dw = np.zeros_like(dys), np.zeros_like(xs), np.zeros_like(ws)
    for position, members in positions:
        for tap, at in members:
            y[position] += np.einsum("ngc,cgf->ngf", xs[at], ws[tap])
            dx[at] += np.einsum("ngf,cgf->ngc", dys[position], ws[tap])
            dw[tap] += np.einsum("ngc,ngf->cgf", xs[at], dys[position])
    if name.startswith("Depthwise"):
        w = w.reshape(*sizes, groups, features)
    y, dx, dw = (a.reshape(b.shape).astype(dtype) for a, b in [(y, dy), (dx, x), (dw, w)])

    attributes = padding_attributes(program, padding) | {
        "data_format": program.format(x.ndim),
        "strides": program.per_dim(strides),
        "dilations": program.per_dim(dilations),
    }
    x, dy, suffix = program.image(x), program.image(dy), "V2" if name == "Conv3D" else ""
    program.op(name, [x, w], program.lay_out(y), **attributes)
    operands = [program.shape(x), w, dy]
    program.op(f"{name}BackpropInput{suffix}", operands, program.lay_out(dx), **attributes)
    program.op(f"{name}BackpropFilter{suffix}", [x, list(w.shape), dy], dw, **attributes)


DEPTHWISE = "DepthwiseConv2dNative"
# The extents, window, strides, dilations and padding; groups, and their input and output channels.
CONVOLUTIONS = [
    ("Conv2D", (7, 8), (3, 3), (2, 2), (1, 1), "SAME", (1, 3, 5)),
    ("Conv2D", (9, 12), (2, 3), (3, 2), (2, 2), "VALID", (2, 2, 3)),
    ("Conv2D", (5, 6), (1, 2), (2, 1), (1, 3), [(2, 3), (5, 0)], (1, 1, 2)),
    (DEPTHWISE, (6, 7), (3, 2), (2, 2), (1, 1), "SAME", (3, 1, 2)),
    (DEPTHWISE, (6, 7), (3, 3), (1, 1), (2, 1), "VALID", (5, 1, 1)),
    ("Conv3D", (4, 5, 3), (2, 3, 2), (1, 2, 1), (2, 1, 1), "SAME", (1, 2, 3)),
]


@pytest.mark.parametrize("dynamic, first", [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_convolution(case, dynamic, first):
    program = Program(dynamic, first)
    add_convolution(program, *case, np.float32)
    program.check()


def test_half_convolution():
    program = Program()
    add_convolution(program, *CONVOLUTIONS[0], np.float16)
    program.check(tolerance=1e-3)


def test_empty_convolutions():
    program, attributes = Program(), {"padding": "VALID", "strides": [1, 1, 1, 1]}
    x, w, y = random(1, 2, 4, 1), random(3, 3, 1, 2), random(1, 0, 2, 2)
    program.op("Conv2D", [x, w], y, **attributes)
    program.op("Conv2DBackpropInput", [[2, 4], w, y], 0 * x, **attributes)
    program.op("Conv2DBackpropFilter", [x, [3, 3, 1, 2], y], 0 * w, **attributes)
    program.check()


POOLS = [
    ((7, 6), (2, 2), (2, 2), "VALID"),
    ((7, 6), (3, 3), (2, 1), "SAME"),
    ((8, 7), (1, 2), (3, 3), "SAME"),
    ((5, 6), (3, 2), (2, 2), [(2, 1), (1, 0)]),
    ((4, 5, 3), (2, 3, 2), (2, 2, 1), "SAME"),
]


@pytest.mark.parametrize("dynamic, first", [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize("extents, sizes, strides, padding", POOLS)
def test_pooling(extents, sizes, strides, padding, dynamic, first):
    # Ties go to the first maximum, even where the padding is as low.
    x = random(2, *extents, 3).round()
    x[1, ..., 2] = -np.inf
    counts, positions = windows(extents, sizes, strides, padding)
    dy = random(2, *counts, 3, seed=1)
    maxima, means, of_max, of_mean = (np.zeros_like(a) for a in (dy, dy, x, x))
    for position, members in positions:
        window = np.stack([x[at] for _, at in members])
        maxima[position], means[position] = window.max(0), window.mean(0)
        for k, (_, at) in enumerate(members):
            of_max[at] += dy[position] * (window.argmax(0) == k)
            of_mean[at] += dy[position] / len(members)

    p, suffix = Program(dynamic, first), "3D" if x.ndim == 5 else ""
    common = padding_attributes(p, padding) | {"data_format": p.format(x.ndim)}
    lists = {"ksize": p.per_dim(sizes), "strides": p.per_dim(strides)}
    x, y, dy = p.image(x), p.image(maxima), p.image(dy)
    p.op(f"MaxPool{suffix}", [x], p.lay_out(maxima), **common, **lists)
    p.op(f"MaxPool{suffix}Grad", [x, y, dy], p.lay_out(of_max), **common, **lists)
    if isinstance(padding, str):
        p.op(f"AvgPool{suffix}", [x], p.lay_out(means), **common, **lists)
        p.op(f"AvgPool{suffix}Grad", [p.shape(x), dy], p.lay_out(of_mean), **common, **lists)
    if padding == "VALID":
        p.op("MaxPoolV2", [x, *lists.values()], p.lay_out(maxima), **common)
        p.op("MaxPoolGradV2", [x, y, dy, *lists.values()], p.lay_out(of_max), **common)
    p.check()


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_pooling_over_channels(dtype):
    program, x = Program(), random(2, 3, 3, 6, dtype=np.int8).astype(dtype)
    window = [1, 1, 1, 2]
    expected = x.reshape(2, 3, 3, 3, 2).max(-1)
    program.op("MaxPool", [x], expected, ksize=window, strides=window, padding="VALID")
    program.check()


@formats
@pytest.mark.parametrize("training, factor", [(False, 1.0), (True, 1.0), (True, 0.25)])
def test_batch_norm(training, factor, first):
    x, dy, axes = random(2, 3, 4, 5), random(2, 3, 4, 5, seed=1), (0, 1, 2)
    scale, offset, old_mean, old_variance = np.abs(random(4, 5))
    mean, variance = (x.mean(axes), x.var(axes)) if training else (old_mean, old_variance)
    new = [mean, x.var(axes, ddof=1) if training else variance]
    running = [o + factor * (n - o) for o, n in zip([old_mean, old_variance], new, strict=True)]
    unit = (x - mean) / np.sqrt(variance + 0.01)
    centered = dy - dy.mean(axes) - unit * (dy * unit).mean(axes) if training else dy
    dx = centered * scale / np.sqrt(variance + 0.01)

    p = Program(dynamic=first, first=first)
    attributes = {"epsilon": 0.01, "is_training": training, "data_format": p.format(4)}
    p.op(
        "FusedBatchNormV3",
        [p.image(x), scale, offset, old_mean, old_variance],
        [p.lay_out(unit * scale + offset), *running, mean, variance],
        unchecked=1,
        exponential_avg_factor=factor,
        **attributes,
    )
    p.op(
        "FusedBatchNormGradV3",
        [p.image(dy), p.image(x), scale, mean, variance, mean],
        [p.lay_out(dx), (dy * unit).sum(axes), dy.sum(axes)],
        unchecked=2,
        **attributes,
    )
    p.check()


def test_local_response():
    x, dy = random(2, 3, 2, 7), random(2, 3, 2, 7, seed=1)
    near = (abs(np.subtract.outer(range(7), range(7))) <= 2).astype(np.float32)
    norms = 1.5 + 0.25 * (x * x) @ near
    y = x * norms**-0.75
    dx = dy * norms**-0.75 - 0.375 * x * ((dy * y / norms) @ near)
    program, attributes = Program(), {"depth_radius": 2, "bias": 1.5, "alpha": 0.25, "beta": 0.75}
    program.op("LRN", [x], y, **attributes)
    program.op("LRNGrad", [dy, x, y], dx, **attributes)
    program.check()


def keys_cubic(x, a):
    outer = np.where(x < 2, a * (x**3 - 5 * x**2 + 8 * x - 4), 0)
    return np.where(x <= 1, (a + 2) * x**3 - (a + 3) * x**2 + 1, outer)


def resize_matrix(method, old, new, mode):
    """The sizes make every position exact, so that TensorFlow's rounding plays no part."""
    centers, corners = mode == "half_pixel_centers", mode == "align_corners"
    at = (np.arange(new) + centers / 2) * (old - corners) / (new - corners) - centers / 2
    if method == "NearestNeighbor":
        return np.eye(old)[np.floor(at + (centers or corners) / 2).astype(int)]
    taps = np.arange(-2, old + 2)
    distances = abs(at[:, None] - taps)
    if method == "Bicubic" and centers:
        weights = keys_cubic(distances[:, 2:-2], -0.5)
        return weights / weights.sum(1, keepdims=True)
    weights = keys_cubic(distances, -0.75) if method == "Bicubic" else np.maximum(1 - distances, 0)
    return weights @ np.eye(old)[taps.clip(0, old - 1)]


def apply_matrices(rows, columns, image):
    return np.einsum("ih,jw,nhwc->nijc", rows, columns, image).astype(np.float32)


@pytest.mark.parametrize("mode", ["", "align_corners", "half_pixel_centers"])
@pytest.mark.parametrize("method", ["NearestNeighbor", "Bilinear", "Bicubic"])
def test_resize(method, mode):
    old, new = [3, 7], [9, 5] if mode == "align_corners" else [8, 4]
    rows, columns = (resize_matrix(method, *pair, mode) for pair in zip(old, new, strict=True))
    x, dy = random(2, *old, 3), random(2, *new, 3)
    program, attributes = Program(dynamic=True), {mode: True} if mode else {}
    images, gradient = (program.argument(a, ["?", *a.shape[1:]]) for a in (x, dy))
    program.op(f"Resize{method}", [images, new], apply_matrices(rows, columns, x), **attributes)
    operands = [gradient, old if method == "NearestNeighbor" else images]
    program.op(f"Resize{method}Grad", operands, apply_matrices(rows.T, columns.T, dy), **attributes)
    program.check()


def test_area_of_bytes():
    program, x = Program(), np.arange(0, 240, 5, dtype=np.uint8).reshape(1, 4, 6, 2)
    expected = x.repeat(2, axis=2).reshape(1, 2, 2, 4, 3, 2).mean((2, 4), np.float32)
    program.op("ResizeArea", [x, [2, 4]], expected)
    program.check()


KERNELS = {
    "lanczos3": lambda x: np.sinc(x) * np.sinc(x / 3) * (x <= 3),
    "gaussian": lambda x: np.exp(-2 * x * x) * (x < 1.5),
    "triangle": lambda x: np.maximum(1 - x, 0),
    "keyscubic": lambda x: keys_cubic(x, -0.5),
}


@pytest.mark.parametrize("kernel", KERNELS)
def test_scale_and_translate(kernel):
    def matrix(old, new, scale, shift):
        at = (np.arange(new)[:, None] + 0.5 - shift) / scale
        weights = KERNELS[kernel](abs(np.arange(old) + 0.5 - at) * min(scale, 1))
        return weights / weights.sum(1, keepdims=True) * ((at >= 0) & (at <= old))

    x, dy, p = random(2, 8, 3, 2), random(2, 4, 6, 2), Program()
    rows, columns = matrix(8, 4, 0.5, 0), matrix(3, 6, 2, 0.75)
    transform = [p.constant(pair, np.float32) for pair in ([0.5, 2.0], [0.0, 0.75])]
    y, dx = apply_matrices(rows, columns, x), apply_matrices(rows.T, columns.T, dy)
    p.op("ScaleAndTranslate", [x, [4, 6], *transform], y, kernel_type=kernel)
    p.op("ScaleAndTranslateGrad", [dy, x, *transform], dx, kernel_type=kernel)
    p.check()


@both
@formats
def test_space_and_depth(dynamic, first):
    x, p = random(2, 4, 6, 3), Program(dynamic, first)
    y = np.concatenate([x[:, i::2, j::2] for i, j in np.ndindex(2, 2)], -1)
    p.op("SpaceToDepth", [p.image(x)], p.lay_out(y), block_size=2, data_format=p.format(4))
    p.op("DepthToSpace", [p.image(y)], p.lay_out(x), block_size=2, data_format=p.format(4))
    p.check()


@both
def test_space_and_batch(dynamic):
    x, margins, p = random(2, 5, 4, 3), [[1, 0], [2, 3]], Program(dynamic)
    padded = np.pad(x, [[0, 0], *margins, [0, 0]])
    y = np.concatenate([padded[:, i::2, j::3] for i, j in np.ndindex(2, 3)])
    square = np.concatenate([padded[:, i::3, j::3] for i, j in np.ndindex(3, 3)])
    amounts = np.int32(margins) if dynamic else margins
    p.op("SpaceToBatchND", [p.image(x), [2, 3], amounts], y)
    p.op("BatchToSpaceND", [p.image(y), [2, 3], amounts], x)
    p.op("SpaceToBatch", [p.image(x), amounts], square, block_size=3)
    p.op("BatchToSpace", [p.image(square), amounts], x, block_size=3)
    p.check()


@both
def test_patches(dynamic):
    x, p = random(2, 7, 6, 3), Program(dynamic)
    counts, positions = windows((7, 6), (2, 3), (2, 1), "SAME", (3, 1))
    patches = np.zeros((2, *counts, 2, 3, 3), np.float32)
    for position, members in positions:
        for tap, at in members:
            patches[position + tap] = x[at]
    lists = {"ksizes": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "rates": [1, 3, 1, 1]}
    expected = patches.reshape(2, *counts, -1)
    p.op("ExtractImagePatches", [p.image(x)], expected, padding="SAME", **lists)
    p.check()


X, W, ONES = random(2, 4, 4, 4), random(3, 3, 4, 2), [1, 1, 1, 1]
CONV = {"strides": ONES, "padding": "VALID"}
ERRORS = [
    ("Conv2D", [X, W], CONV | {"padding": "FULL"}, 'unsupported value "FULL"'),
    ("Conv2D", [X, W], CONV | {"data_format": "NCHW_VECT_C"}, "for 'data_format'"),
    ("Conv2D", [X, W], CONV | {"strides": [1, 1]}, "needs 4 strides, but has 2"),
    ("Conv2D", [X, W], CONV | {"strides": [1, 0, 1, 1]}, "needs strides in [1,"),
    ("Conv2D", [X, W], CONV | {"strides": [2, 1, 1, 1]}, "along the batch"),
    ("Conv2D", [X, W], CONV | {"dilations": [1, 2**62, 1, 1]}, "needs dilations in [1,"),
    ("Conv2D", [X, W], CONV | {"dilations": [1, 4, 1, 1]}, "window of size 9"),
    ("Conv2D", [X, W], CONV | {"padding": "EXPLICIT"}, "needs 8 explicit paddings"),
    ("Conv2D", [X, W[:, :, :3]], CONV, "multiple of the filter's 3"),
    ("Conv2D", [X, W[:, :, :1]], CONV, "cannot split 2 output channels into 4 groups"),
    ("Conv2D", [X[0], W], CONV, "must have rank 4"),
    (DEPTHWISE, [X, W[:, :, :2]], CONV, "equal channel counts"),
    ("Conv2DBackpropInput", [[2, 4, 4, 4], W, X], CONV, "needs 'tensor<2x2x2x2xf32>'"),
    ("Conv2DBackpropInput", [[2, -4, 4, 4], W, X], CONV, "negative size -4"),
    ("Conv2DBackpropFilter", [X, [3, 3, 4], X], CONV, "must have 4 entries"),
    ("MaxPool", [X], CONV, "needs 4 window sizes"),
    ("AvgPoolGrad", [[2, 5, 4, 4], X], CONV | {"ksize": ONES}, "needs 'tensor<2x5x4x4xf32>'"),
    ("LRN", [X], {"depth_radius": -1}, "'depth_radius' in [0,"),
    ("ResizeBilinear", [X, [0, 2]], {}, "heights and widths in [1,"),
    ("ResizeBicubic", [X, np.int32([2, 2])], {}, "known at compile time"),
    ("ResizeBicubic", [X, [2, 2]], {"align_corners": True, "half_pixel_centers": True}, "both"),
    ("SpaceToDepth", [X], {"block_size": 3}, "multiple of 3, but has 4"),
    ("DepthToSpace", [X], {"block_size": 0}, "needs blocks of 1 to"),
    ("SpaceToBatchND", [X, [2], [[-2, 0]]], {}, "paddings or crops in [0,"),
    ("BatchToSpaceND", [X, [2], [[5, 4]]], {}, "crops more than a dimension has"),
]


@pytest.mark.parametrize("name, operands, attributes, message", ERRORS)
def test_errors(name, operands, attributes, message):
    program = Program()
    program.op(name, operands, X, **attributes)
    assert message in program.error()


def test_window_that_does_not_fit_at_run_time():
    program = Program(dynamic=True)
    program.op("Conv2D", [program.image(X[:, :1]), W], X, **CONV)
    assert "tf.Conv2D: has a window of size 3 for a padded dimension of size 1" in program.error()
