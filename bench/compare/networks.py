# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""MobileNetV2 and ResNet50 for inference, written once for every system."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol

CLASSES = 1000
Activation = Literal["relu", "relu6"] | None


class Layers(Protocol):
    """Images are NHWC, and windows have SAME padding."""

    def conv(self, x: Any, size: int, stride: int, filters: int | None, then: Activation) -> Any:
        """A convolution, depthwise without `filters`, and a batch normalisation."""

    def add(self, x: Any, y: Any, then: Activation) -> Any: ...

    def pool(self, x: Any) -> Any:
        """The maximum of 3x3 windows, with stride 2."""

    def classify(self, x: Any) -> Any:
        """The mean over the image, and a dense layer."""


def mobilenet_v2(net: Layers, x: Any) -> Any:
    x, width = net.conv(x, 3, 2, 32, "relu6"), 32
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
    for expansion, filters, count, first_stride in [*stages, (6, 160, 3, 2), (6, 320, 1, 1)]:
        for block in range(count):
            y = net.conv(x, 1, 1, expansion * width, "relu6") if expansion > 1 else x
            y = net.conv(y, 3, 1 if block else first_stride, None, "relu6")
            y = net.conv(y, 1, 1, filters, None)
            x, width = net.add(x, y, None) if block else y, filters
    return net.classify(net.conv(x, 1, 1, 1280, "relu6"))


def resnet50(net: Layers, x: Any) -> Any:
    x = net.pool(net.conv(x, 7, 2, 64, "relu"))
    for filters, count, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(count):
            y = net.conv(x, 1, 1 if block else stride, filters, "relu")
            y = net.conv(net.conv(y, 3, 1, filters, "relu"), 1, 1, 4 * filters, None)
            x = net.add(x if block else net.conv(x, 1, stride, 4 * filters, None), y, "relu")
    return net.classify(x)


@dataclass(frozen=True)
class Ops:
    """What a system provides."""

    conv: Callable[[Any, Any, int], Any]
    depthwise: Callable[[Any, Any, int], Any]  # Its kernel is HWC.
    pool: Callable[[Any], Any]
    rsqrt: Callable[[Any], Any]
    relu: Callable[[Any], Any]
    relu6: Callable[[Any], Any]
    mean: Callable[[Any], Any]


@dataclass(frozen=True)
class _Computation:
    ops: Ops
    weights: Iterator[Any]

    def conv(self, x: Any, size: int, stride: int, filters: int | None, then: Activation) -> Any:
        kernel, gain, shift, mean, variance = (next(self.weights) for _ in range(5))
        x = (self.ops.conv if filters else self.ops.depthwise)(x, kernel, stride)
        scale = self.ops.rsqrt(variance + 1e-3) * gain  # As Keras writes it.
        return self.add(x * scale, shift - mean * scale, then)

    def add(self, x: Any, y: Any, then: Activation) -> Any:
        return getattr(self.ops, then)(x + y) if then else x + y

    def pool(self, x: Any) -> Any:
        return self.ops.pool(x)

    def classify(self, x: Any) -> Any:
        return self.ops.mean(x) @ next(self.weights) + next(self.weights)


def bind(network: Callable[[Layers, Any], Any], ops: Ops) -> Callable[..., list[Any]]:
    """The model as a function of the images and the weights."""
    return lambda x, *weights: [network(_Computation(ops, iter(weights)), x)]
