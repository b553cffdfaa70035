"""Random TensorFlow programs with NumPy's results. PDEV_SEED and PDEV_CASES choose the cases."""

import os
import tempfile
from pathlib import Path

import numpy as np
from pdtest import launch
from shardtest import Tracer, plan

SEED, CASES = os.environ.get("PDEV_SEED", "0"), int(os.environ.get("PDEV_CASES", "80"))
F, I = np.float32, np.int32  # noqa: E741


class Program:
    """Each `op_` method maps a value and its array to the next. Elements are small integers, so
    that every order of summing gives the same bits and ties are common."""

    def __init__(self, rng):
        self.rng, self.tf, self.inputs = rng, Tracer(), []

    def fresh(self, *shape, low=-3, high=4, dtype=F):
        array = np.random.default_rng(self.rng.getrandbits(32)).integers(low, high, shape)
        self.inputs.append(array.astype(dtype))
        return self.tf.argument(self.inputs[-1]), self.inputs[-1]

    def size(self):
        return self.rng.choice([1, 2, 3, 4, 5, 6, 7, 8, 12])

    def op_broadcast(self, v, x, axis):
        w, y = self.fresh(*[self.rng.choice([1, size, size]) for size in x.shape[axis:]])
        op, function = self.rng.choice([("AddV2", np.add), ("Maximum", np.maximum)])
        return getattr(self.tf, op)(v, w), function(x, y)

    def op_residual(self, v, x, axis):
        return self.tf.Sub(self.tf.Relu(self.tf.Neg(v)), v), np.maximum(-x, 0) - x

    def op_matmul(self, v, x, axis):
        if x.ndim < 2:
            return self.tf.ExpandDims(v, 0), x[None]
        w, y = self.fresh(x.shape[-1], self.size())
        if self.rng.random() < 0.5:
            return self.tf.BatchMatMulV2(v, w), x @ y
        u, bias = self.fresh(y.shape[-1])
        return self.tf.Relu(self.tf.AddV2(self.tf.BatchMatMulV2(v, w), u)), np.maximum(
            x @ y + bias, 0
        )

    def op_reduce(self, v, x, axis):
        op, keep = self.rng.choice(["Sum", "Max", "Min"]), x.ndim == 1 or self.rng.random() < 0.5
        reduced = getattr(np, op.lower())(x, axis, keepdims=keep)
        return getattr(self.tf, op)(v, axis, keep_dims=keep), reduced

    def op_center(self, v, x, axis):
        return self.tf.Sub(v, self.tf.Sum(v, axis, keep_dims=True)), x - x.sum(axis, keepdims=True)

    def op_transpose(self, v, x, axis):
        order = self.rng.sample(range(x.ndim), x.ndim)
        return self.tf.Transpose(v, order), x.transpose(order)

    def op_reshape(self, v, x, axis):
        shape, rest = [], x.size
        for _ in range(self.rng.randint(0, 3)):
            shape.append(self.rng.choice([d for d in range(1, rest + 1) if rest % d == 0]))
            rest //= shape[-1]
        return self.tf.Reshape(v, [*shape, rest]), x.reshape(*shape, rest)

    def op_slice(self, v, x, axis):
        cuts = []
        for size in x.shape:
            start = self.rng.choice([0, self.rng.randrange(size)])
            cuts.append((start, self.rng.randint(start + 1, size), self.rng.choice([1, 1, 2, 3])))
        bounds = [list(column) for column in zip(*cuts, strict=True)]
        where = tuple(slice(*cut) for cut in cuts)
        if self.rng.random() < 0.5:
            return self.tf.StridedSlice(v, *bounds), x[where]
        w, y = self.fresh(*x[where].shape)
        x = x.copy()
        x[where] = y
        return self.tf.TensorStridedSliceUpdate(v, *bounds, w), x

    def op_move(self, v, x, axis):
        if self.rng.random() < 0.5:
            return self.tf.ReverseV2(v, [axis]), np.flip(x, axis)
        shift = self.rng.randint(-9, 9)
        return self.tf.Roll(v, shift, axis), np.roll(x, shift, axis)

    def op_pad(self, v, x, axis):
        widths = [[self.rng.choice([0, 0, 1, 5]) for _ in "ab"] for _ in x.shape]
        return self.tf.PadV2(v, widths, 2.0), np.pad(x, widths, constant_values=2)

    def op_concat(self, v, x, axis):
        w, y = self.fresh(*x.shape[:axis], self.size(), *x.shape[axis + 1 :])
        return self.tf.ConcatV2(w, v, w, axis), np.concatenate([y, x, y], axis)

    def op_tile(self, v, x, axis):
        times = [2 if d == axis else 1 for d in range(x.ndim)]
        return self.tf.Tile(v, times), np.tile(x, times)

    def op_gather(self, v, x, axis):
        w, at = self.fresh(self.size(), low=0, high=x.shape[axis], dtype=I)
        return self.tf.GatherV2(v, w, axis), np.take(x, at, axis)

    def op_scatter(self, v, x, axis):
        w, at = self.fresh(self.size(), 1, low=0, high=len(x), dtype=I)
        u, rows = self.fresh(len(at), *x.shape[1:])
        op, combine = self.rng.choice([("Add", np.add), ("Min", np.minimum)])
        x = x.copy()
        combine.at(x, at[:, 0], rows)
        return getattr(self.tf, "TensorScatter" + op)(v, w, u), x

    def op_scan(self, v, x, axis):
        if self.rng.random() < 0.5:
            return self.tf.Cumsum(v, axis), np.cumsum(x, axis)
        expected = np.flip(np.cumsum(np.flip(x, axis), axis), axis) - x
        return self.tf.Cumsum(v, axis, reverse=True, exclusive=True), expected

    def op_argmax(self, v, x, axis):
        at = self.tf.ExpandDims(self.tf.ArgMax(v, axis, out=[I]), axis)
        return self.tf.Cast(at, out=[F]), F(np.expand_dims(x.argmax(axis), axis))

    def op_top_k(self, v, x, axis):
        count = self.rng.randint(1, x.shape[-1])
        values, at = self.tf.TopKV2(v, count, out=[F, I])
        order = np.argsort(-x, -1, kind="stable")[..., :count]
        expected = np.take_along_axis(x, order, -1) + F(order)
        return self.tf.AddV2(values, self.tf.Cast(at, out=[F])), expected

    def op_window(self, v, x, axis):
        length, channels = x.size // x.shape[-1], x.shape[-1]
        taps, stride = self.rng.randint(1, min(length, 5)), self.rng.randint(1, 3)
        v = self.tf.Reshape(v, [1, length, 1, channels])
        windows = np.lib.stride_tricks.sliding_window_view(x.reshape(length, -1), taps, 0)[::stride]
        steps = {"strides": [1, stride, 1, 1], "padding": "VALID"}
        if self.rng.random() < 0.5:
            v, x = self.tf.MaxPool(v, ksize=[1, taps, 1, 1], **steps), windows.max(-1)
        else:
            w, kernel = self.fresh(taps, 1, channels, self.size())
            v, x = self.tf.Conv2D(v, w, **steps), np.einsum("nct,tcf->nf", windows, kernel[:, 0])
        return self.tf.Reshape(v, list(x.shape)), x

    def generate(self, shape, largest):
        ops = [getattr(self, name) for name in dir(self) if name.startswith("op_")]
        values = [self.fresh(*shape)]
        for _ in range(self.rng.randint(2, 7)):
            v, x = self.rng.choice(values[-2:])
            v, x = self.rng.choice(ops)(v, x, self.rng.randrange(x.ndim))
            if x.size <= largest and np.abs(x).max() * max(*x.shape, 64) < 2**21:
                values.append((v, x))
        return values

    def check(self, values, flags):
        """Warnings are allowed."""
        source = self.tf.finish([v for v, _ in values])
        with tempfile.TemporaryDirectory() as name:
            done = launch(Path(name), source, self.inputs, flags, False)
            assert done.returncode == 0, f"{flags}\n{source}\n{done.stderr}"
            for k, (_, expected) in enumerate(values):
                actual = np.load(Path(name, f"out/result_{k}.npy"))
                np.testing.assert_array_equal(actual, expected, f"{flags}\n{source}", strict=True)


def draw_layout(rng, rank, axes):
    dims = [[] for _ in range(rank)]
    for axis in rng.sample(axes, rng.randint(0, len(axes))):
        rng.choice(dims).append(axis)
    return ",".join("+".join(dim) or "_" for dim in dims)


def check_random_layout(rng, meshes, more_flags=()):
    program = Program(rng)
    values = program.generate([program.size() for _ in range(rng.randint(1, 3))], 4096)
    sizes = rng.choice(meshes)
    axes = list("xyz"[: len(sizes)])
    layouts = [
        draw_layout(rng, x.ndim, axes) if rng.random() < 0.7 else None for x in program.inputs
    ]
    flags = plan(",".join(map("{}={}".format, axes, sizes)), *layouts)
    program.check(values[-3:], [*flags, *more_flags])
