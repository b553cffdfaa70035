# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The workloads: their arguments, how those are split, and what they must cost."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import networks
import numpy as np
from numpy.typing import NDArray

DEVICES = 2
AXIS = "data"
LEARNING_RATE = 0.05
EPSILON = 1e-5
HEADS = 4
SCALE = 10
TOP, TABLE_ROWS = 50, 32768
# With this seed no ReLU input of a training step is within f32 rounding of zero,
# so every correct implementation takes the same branches in the gradient.
SEED = 61

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Arg:
    """An f32 argument. `split` is the dimension divided among the devices."""

    name: str
    shape: Shape
    split: int | None = None
    fill: Literal["normal", "weight", "bias", "gain", "one_hot", "ids"] = "normal"

    @property
    def is_weight(self) -> bool:
        return self.fill in ("weight", "bias", "gain")


@dataclass(frozen=True)
class Workload:
    """One program. Shapes are global, that is, of all devices' parts together."""

    name: str
    model: str  # A function in reference.py, tf_models.py and jax_models.py.
    args: tuple[Arg, ...]
    results: tuple[Shape, ...]
    flops: int
    split_results: bool = True  # By rows; otherwise every device has all of them.
    replicated: bool = False  # The model is written for one device's part.
    is_scaled: bool = False  # It only shows how the product grows with the batch.
    is_bf16: bool = False  # It rounds its inputs and results to that.
    updated: int = 0  # This many leading results replace the leading arguments.

    @property
    def min_bytes(self) -> int:
        """Every argument read once and every result written once."""
        shapes = [arg.shape for arg in self.args] + list(self.results)
        return 4 * sum(map(math.prod, shapes))


def make_inputs(workload: Workload) -> list[Array]:
    if workload.is_scaled:  # Repeated rows keep what SEED ensures.
        inputs = make_inputs(WORKLOADS[workload.name.rpartition("_x")[0]])
        return [np.resize(x, arg.shape) for x, arg in zip(inputs, workload.args, strict=True)]
    rng = np.random.RandomState(SEED)  # Its stream is frozen across NumPy versions.

    def draw(arg: Arg) -> Array:
        if arg.fill == "one_hot":
            rows, classes = arg.shape
            return np.eye(classes)[rng.randint(classes, size=rows)]
        if arg.fill == "ids":  # A few are frequent, as words are.
            return np.floor(TABLE_ROWS ** rng.random_sample(arg.shape)) - 1
        noise = rng.standard_normal(arg.shape)
        if arg.fill == "weight":
            return noise * math.sqrt(2 / math.prod(arg.shape[:-1]))
        if arg.fill == "bias":
            return 0.1 * noise
        return 1 + 0.1 * noise if arg.fill == "gain" else noise

    return [draw(arg).astype(np.float32) for arg in workload.args]


def _layer(name: str, *shape: int) -> tuple[Arg, Arg]:
    return Arg(f"w_{name}", shape, fill="weight"), Arg(f"b_{name}", shape[-1:], fill="bias")


def _norm(name: str, width: int) -> tuple[Arg, Arg]:
    return Arg(f"gain_{name}", (width,), fill="gain"), Arg(f"shift_{name}", (width,), fill="bias")


def _dispatch() -> Workload:
    shape = (DEVICES * 16,)
    args = (Arg("a", shape, split=0), Arg("b", shape, split=0))
    return Workload("dispatch", "add", args, (shape,), flops=shape[0], replicated=True)


def _allreduce(name: str, bytes_per_device: int) -> Workload:
    count = bytes_per_device // 4
    shape = (DEVICES * count,)
    args = (Arg("x", shape, split=0),)
    return Workload(name, "allreduce", args, (shape,), (DEVICES - 1) * count, replicated=True)


def _elementwise() -> Workload:
    shape = rows, width = 4096, 1024
    args = (Arg("x", shape, split=0), Arg("bias", (width,), fill="bias"), *_norm("out", width))
    return Workload("elementwise", "elementwise", args, (shape,), flops=17 * rows * width)


def _mlp_train(name: str, batch: int, *widths: int) -> Workload:
    layers = list(zip(widths, widths[1:], strict=False))
    weights = [arg for i, shape in enumerate(layers) for arg in _layer(str(i), *shape)]
    x = Arg("x", (batch, widths[0]), split=0)
    labels = Arg("labels", (batch, widths[-1]), split=0, fill="one_hot")
    results = (*(arg.shape for arg in weights), ())
    # Three products a layer, except that nothing needs the gradient of x.
    flops = 2 * batch * (3 * sum(map(math.prod, layers)) - math.prod(layers[0]))
    args = (*weights, x, labels)
    return Workload(
        name, "mlp_train", args, results, flops, split_results=False, updated=len(weights)
    )


def _ffn() -> Workload:
    rows, width, hidden = 128, 1024, 4096
    args = (
        Arg("x", (rows, width)),
        Arg("w_up", (width, hidden), split=1, fill="weight"),
        Arg("b_up", (hidden,), split=0, fill="bias"),
        Arg("w_down", (hidden, width), split=0, fill="weight"),
        Arg("b_down", (width,), fill="bias"),
    )
    flops = 4 * rows * width * hidden
    return Workload(
        "ffn_tensor_parallel", "ffn", args, ((rows, width),), flops, split_results=False
    )


def _transformer() -> Workload:
    shape = batch, length, width = 8, 128, 256
    hidden = 4 * width
    args = (
        Arg("x", shape, split=0),
        *(arg for name in "qkvo" for arg in _layer(name, width, width)),
        *_norm("attention", width),
        *_layer("up", width, hidden),
        *_layer("down", hidden, width),
        *_norm("out", width),
    )
    flops = 2 * batch * length * width * (4 * width + 2 * length + 2 * hidden)
    return Workload("transformer_block", "transformer", args, (shape,), flops)


def _cnn() -> Workload:
    batch, classes = 16, 10
    # Two stages, each a 3x3 convolution and a residual pair: (output side, in, out).
    convs = [(32, 3, 32), (32, 32, 32), (32, 32, 32), (16, 32, 64), (16, 64, 64), (16, 64, 64)]
    args = (
        Arg("x", (batch, 32, 32, 3), split=0),
        *(arg for i, (_, m, n) in enumerate(convs) for arg in _layer(str(i), 3, 3, m, n)),
        *_layer("head", 64, classes),
    )
    flops = 2 * batch * (sum(9 * side**2 * m * n for side, m, n in convs) + 64 * classes)
    return Workload("cnn_infer", "cnn", args, ((batch, classes),), flops)


class _Sizes:
    """Follows a network on shapes, to list its weights and count its work."""

    def __init__(self) -> None:
        self.args: list[Arg] = []
        self.flops = 0

    def conv(self, x: Shape, size: int, stride: int, filters: int | None, then: object) -> Shape:
        name, width, side = str(len(self.args)), filters or x[3], -(-x[1] // stride)
        kernel = (size, size, x[3], width) if filters else (size, size, width)
        self.args += [Arg(f"w_{name}", kernel, fill="weight"), *_norm(name, width)]
        self.args += reversed(_norm(f"of_batch_{name}", width))  # The mean and the variance.
        self.flops += 2 * x[0] * side * side * math.prod(kernel)
        return x[0], side, side, width

    def add(self, x: Shape, y: Shape, then: object) -> Shape:
        return x

    def pool(self, x: Shape) -> Shape:
        return x[0], x[1] // 2, x[2] // 2, x[3]

    def classify(self, x: Shape) -> Shape:
        self.args += _layer("head", x[3], networks.CLASSES)
        return x[0], networks.CLASSES


def _network(name: str) -> Workload:
    x, sizes = Arg("x", (8, 224, 224, 3), split=0), _Sizes()
    result = getattr(networks, name)(sizes, x.shape)
    return Workload(name, name, (x, *sizes.args), (result,), sizes.flops)


WORKLOADS: dict[str, Workload] = {
    workload.name: workload
    for workload in (
        _dispatch(),
        _allreduce("allreduce_4k", 4 << 10),
        _allreduce("allreduce_16m", 16 << 20),
        _elementwise(),
        _mlp_train("mlp_train", 256, 784, 1024, 1024, 10),
        _mlp_train("mlp_train_small", 32, 64, 64, 64, 10),
        _ffn(),
        _transformer(),
        _cnn(),
        _network("mobilenet_v2"),
        _network("resnet50"),
    )
}


def scale(workload: Workload, factor: int = SCALE) -> Workload:
    def grow(shape: Shape) -> Shape:
        return (factor * shape[0], *shape[1:]) if shape else shape

    args = (
        replace(a, shape=grow(a.shape)) if a.name in ("x", "labels") else a for a in workload.args
    )
    kept, grown = workload.results[: workload.updated], workload.results[workload.updated :]
    return replace(
        workload,
        name=f"{workload.name}_x{factor}",
        args=tuple(args),
        results=(*kept, *map(grow, grown)),
        flops=factor * workload.flops,
        is_scaled=True,
    )


# The peers' Python call dominates mlp_train_small, which would flatter a mean.
HEAVY = ["elementwise", "mlp_train", "ffn_tensor_parallel", "transformer_block", "cnn_infer"]
WORKLOADS |= {scaled.name: scaled for scaled in (scale(WORKLOADS[name]) for name in HEAVY)}
