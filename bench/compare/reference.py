# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The common reference: every model in float64 NumPy, independent of all systems."""

import networks
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from workloads import DEVICES, EPSILON, HEADS, LEARNING_RATE, TABLE_ROWS, TOP, Array, Workload


def evaluate(workload: Workload, inputs: list[Array]) -> list[Array]:
    return list(globals()[workload.model](*(x.astype(np.float64) for x in inputs)))


def _relu(x: Array) -> Array:
    return x.clip(min=0)


def _gelu(x: Array) -> Array:
    return np.asarray(0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x * x * x))))


def _layer_norm(x: Array, gain: Array, shift: Array) -> Array:
    deviation = np.sqrt(x.var(-1, keepdims=True) + EPSILON)
    return np.asarray((x - x.mean(-1, keepdims=True)) / deviation * gain + shift)


def _softmax(x: Array) -> Array:
    e = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(e / e.sum(-1, keepdims=True))


def _windows(x: Array, size: int, stride: int, filler: float = 0) -> Array:
    """With SAME padding. The window's rows and columns are the last two dimensions."""
    total = max((-(-x.shape[1] // stride) - 1) * stride + size - x.shape[1], 0)
    pad = (total // 2, total - total // 2)
    padded = np.pad(x, ((0, 0), pad, pad, (0, 0)), constant_values=filler)
    windows = sliding_window_view(sliding_window_view(padded, size, axis=1), size, axis=2)
    return windows[:, ::stride, ::stride]


def _conv(x: Array, w: Array, b: Array, stride: int = 1) -> Array:
    return np.asarray(np.tensordot(_windows(x, 3, stride), w, axes=((4, 5, 3), (0, 1, 2))) + b)


def add(a: Array, b: Array) -> list[Array]:
    return [a + b]


def allreduce(x: Array) -> list[Array]:
    return [np.tile(x.reshape(DEVICES, -1).sum(0), DEVICES)]


def elementwise(x: Array, bias: Array, gain: Array, shift: Array) -> list[Array]:
    return [_layer_norm(_gelu(x + bias), gain, shift)]


def softmax(x: Array) -> list[Array]:
    return [_softmax(x)]


def transpose(x: Array) -> list[Array]:
    return [x.T]


def sums(x: Array) -> list[Array]:
    return [x.sum(1)]


def matmul_bf16(x: Array, w: Array) -> list[Array]:
    return [x @ w]


def sort(x: Array) -> list[Array]:
    return [np.sort(x)]


def top_k(x: Array) -> list[Array]:
    return [np.sort(x)[:, : -TOP - 1 : -1]]


def embedding_gradient(ids: Array, rows: Array) -> list[Array]:
    table = np.zeros((TABLE_ROWS, rows.shape[1]))
    np.add.at(table, ids.astype(int), rows)
    return [table]


def convolution(x: Array, w: Array, b: Array) -> list[Array]:
    return [np.concatenate([_relu(_conv(image[None], w, b)) for image in x])]


def attention(q: Array, k: Array, v: Array) -> list[Array]:
    return [_softmax(q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])) @ v]


def decode(x: Array, k: Array, v: Array, up: Array, down: Array) -> list[Array]:
    return [_gelu(attention(x, k, v)[0].reshape(-1, len(up)) @ up) @ down]


def mlp_train(*args: Array) -> list[Array]:
    *weights, x, labels = args
    w0, b0, w1, b1, w2, b2 = weights
    h0 = _relu(x @ w0 + b0)
    h1 = _relu(h0 @ w1 + b1)
    p = _softmax(h1 @ w2 + b2)
    loss = -(labels * np.log(p)).sum() / len(x)
    d2 = (p - labels) / len(x)
    d1 = (d2 @ w2.T) * (h1 > 0)
    d0 = (d1 @ w1.T) * (h0 > 0)
    gradients = [x.T @ d0, d0.sum(0), h0.T @ d1, d1.sum(0), h1.T @ d2, d2.sum(0)]
    return [w - LEARNING_RATE * g for w, g in zip(weights, gradients, strict=False)] + [
        np.asarray(loss)
    ]


def ffn(x: Array, w_up: Array, b_up: Array, w_down: Array, b_down: Array) -> list[Array]:
    return [_relu(x @ w_up + b_up) @ w_down + b_down]


def transformer(x: Array, *p: Array) -> list[Array]:
    batch, length, width = x.shape
    q, k, v = ((x @ p[i] + p[i + 1]).reshape(batch, length, HEADS, -1) for i in (0, 2, 4))
    scores = np.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(width / HEADS)
    mixed = np.einsum("bhqk,bkhd->bqhd", _softmax(scores), v).reshape(x.shape)
    x = _layer_norm(x + mixed @ p[6] + p[7], *p[8:10])
    return [_layer_norm(x + _gelu(x @ p[10] + p[11]) @ p[12] + p[13], *p[14:16])]


def cnn(x: Array, *p: Array) -> list[Array]:
    for stride, stage in ((1, p[0:6]), (2, p[6:12])):
        x = _relu(_conv(x, stage[0], stage[1], stride))
        x = _relu(x + _conv(_relu(_conv(x, stage[2], stage[3])), stage[4], stage[5]))
    return [x.mean((1, 2)) @ p[12] + p[13]]


_OPS = networks.Ops(
    conv=lambda x, w, s: np.tensordot(_windows(x, len(w), s), w, axes=((4, 5, 3), (0, 1, 2))),
    depthwise=lambda x, w, s: np.einsum("nhwcij,ijc->nhwc", _windows(x, len(w), s), w),
    pool=lambda x: _windows(x, 3, 2, -np.inf).max((4, 5)),
    rsqrt=lambda x: 1 / np.sqrt(x),
    relu=_relu,
    relu6=lambda x: np.clip(x, 0, 6),
    mean=lambda x: x.mean((1, 2)),
)
mobilenet_v2 = networks.bind(networks.mobilenet_v2, _OPS)
resnet50 = networks.bind(networks.resnet50, _OPS)
