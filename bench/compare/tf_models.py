# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The models in TensorFlow, for its peers and for export.

`combine` sums partial values over the devices. The unsplit program has none to sum.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import networks
import tensorflow as tf
from workloads import DEVICES, EPSILON, HEADS, LEARNING_RATE, TABLE_ROWS, TOP

Tensor: TypeAlias = tf.Tensor
Combine = Callable[[list[Tensor]], list[Tensor]]


def sum_over_devices(values: list[Tensor]) -> list[Tensor]:
    return [
        tf.raw_ops.CollectiveReduceV2(
            input=value,
            group_size=DEVICES,
            group_key=1,
            instance_key=key,
            ordering_token=[],
            merge_op="Add",
            final_op="Id",
        )
        for key, value in enumerate(values, start=1)
    ]


def _dense(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return tf.nn.bias_add(tf.matmul(x, w), b)


def _conv(x: Tensor, w: Tensor, b: Tensor, stride: int = 1) -> Tensor:
    return tf.nn.bias_add(tf.nn.conv2d(x, w, stride, "SAME"), b)


def _gelu(x: Tensor) -> Tensor:
    # Written out because tf.nn.gelu cubes with the much slower tf.pow.
    scale = math.sqrt(2 / math.pi)
    return x * (0.5 + 0.5 * tf.tanh(x * (scale + scale * 0.044715 * tf.square(x))))


def _layer_norm(x: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    return centred * tf.math.rsqrt(variance + EPSILON) * gain + shift


def add(a: Tensor, b: Tensor) -> list[Tensor]:
    return [tf.raw_ops.AddV2(x=a, y=b)]  # Run eagerly, this is quicker than `a + b`.


def allreduce(x: Tensor) -> list[Tensor]:
    return sum_over_devices([x])


def elementwise(x: Tensor, bias: Tensor, gain: Tensor, shift: Tensor) -> list[Tensor]:
    return [_layer_norm(_gelu(tf.nn.bias_add(x, bias)), gain, shift)]


def softmax(x: Tensor) -> list[Tensor]:
    return [tf.nn.softmax(x)]


def transpose(x: Tensor) -> list[Tensor]:
    return [tf.transpose(x)]


def sums(x: Tensor) -> list[Tensor]:
    return [tf.reduce_sum(x, 1)]


def matmul_bf16(x: Tensor, w: Tensor) -> list[Tensor]:
    return [tf.cast(tf.cast(x, tf.bfloat16) @ tf.cast(w, tf.bfloat16), tf.float32)]


def sort(x: Tensor) -> list[Tensor]:
    return [tf.sort(x)]


def top_k(x: Tensor) -> list[Tensor]:
    return [tf.math.top_k(x, TOP).values]


def embedding_gradient(ids: Tensor, rows: Tensor) -> list[Tensor]:
    return [tf.math.unsorted_segment_sum(rows, tf.cast(ids, tf.int32), TABLE_ROWS)]


def convolution(x: Tensor, w: Tensor, b: Tensor) -> list[Tensor]:
    return [tf.nn.relu(_conv(x, w, b))]


def attention(q: Tensor, k: Tensor, v: Tensor) -> list[Tensor]:
    return [tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * q.shape[2] ** -0.5) @ v]


def decode(x: Tensor, k: Tensor, v: Tensor, up: Tensor, down: Tensor) -> list[Tensor]:
    return [_gelu(tf.reshape(attention(x, k, v)[0], (-1, up.shape[0])) @ up) @ down]


def mlp_gradients(weights: Sequence[Tensor], x: Tensor, labels: Tensor, batch: int) -> list[Tensor]:
    """These rows' share of the gradients and, last, of the mean loss over `batch` rows."""
    with tf.GradientTape() as tape:
        tape.watch(weights)
        hidden = tf.nn.relu(_dense(x, *weights[0:2]))
        hidden = tf.nn.relu(_dense(hidden, *weights[2:4]))
        losses = tf.nn.softmax_cross_entropy_with_logits(labels, _dense(hidden, *weights[4:6]))
        loss = tf.reduce_sum(losses) * (1 / batch)
    return [*tape.gradient(loss, weights), loss]


def mlp_train(*args: Tensor) -> list[Tensor]:
    *weights, x, labels = args
    *gradients, loss = mlp_gradients(weights, x, labels, x.shape[0])
    return [w - LEARNING_RATE * g for w, g in zip(weights, gradients, strict=False)] + [loss]


def ffn(x: Tensor, *p: Tensor, combine: Combine = list) -> list[Tensor]:
    (y,) = combine([tf.matmul(tf.nn.relu(_dense(x, *p[0:2])), p[2])])
    return [tf.nn.bias_add(y, p[3])]


def transformer(x: Tensor, *p: Tensor) -> list[Tensor]:
    batch, length, width = x.shape
    x = tf.reshape(x, (batch * length, width))

    def heads(w: Tensor, b: Tensor) -> Tensor:
        split = tf.reshape(_dense(x, w, b), (batch, length, HEADS, width // HEADS))
        return tf.transpose(split, (0, 2, 1, 3))

    q, k, v = heads(*p[0:2]), heads(*p[2:4]), heads(*p[4:6])
    scores = tf.matmul(q * (width / HEADS) ** -0.5, k, transpose_b=True)
    mixed = tf.reshape(tf.transpose(tf.matmul(tf.nn.softmax(scores), v), (0, 2, 1, 3)), x.shape)
    y = _layer_norm(x + _dense(mixed, *p[6:8]), *p[8:10])
    y = _layer_norm(y + _dense(_gelu(_dense(y, *p[10:12])), *p[12:14]), *p[14:16])
    return [tf.reshape(y, (batch, length, width))]


def cnn(x: Tensor, *p: Tensor) -> list[Tensor]:
    for stride, stage in ((1, p[0:6]), (2, p[6:12])):
        x = tf.nn.relu(_conv(x, stage[0], stage[1], stride))
        x = tf.nn.relu(x + _conv(tf.nn.relu(_conv(x, stage[2], stage[3])), stage[4], stage[5]))
    return [_dense(tf.reduce_mean(x, (1, 2)), *p[12:14])]


_OPS = networks.Ops(
    conv=lambda x, w, stride: tf.nn.conv2d(x, w, stride, "SAME"),
    depthwise=lambda x, w, s: tf.nn.depthwise_conv2d(x, w[..., None], (1, s, s, 1), "SAME"),
    pool=lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"),
    rsqrt=tf.math.rsqrt,
    relu=tf.nn.relu,
    relu6=tf.nn.relu6,
    mean=lambda x: tf.reduce_mean(x, (1, 2)),
)
mobilenet_v2 = networks.bind(networks.mobilenet_v2, _OPS)
resnet50 = networks.bind(networks.resnet50, _OPS)
