# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The models in JAX. All but `allreduce` are unsplit programs that XLA partitions."""

import jax
import jax.numpy as jnp
import networks
from jax import Array
from workloads import AXIS, EPSILON, HEADS, LEARNING_RATE, TABLE_ROWS, TOP


def _gelu(x: Array) -> Array:
    return jax.nn.gelu(x, approximate=True)


def _layer_norm(x: Array, gain: Array, shift: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(variance + EPSILON) * gain + shift


def _conv(x: Array, w: Array, b: Array, stride: int = 1) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, w, (stride, stride), "SAME", None, None, layout) + b


def add(a: Array, b: Array) -> list[Array]:
    return [a + b]


def allreduce(x: Array) -> list[Array]:
    return [jax.lax.psum(x, AXIS)]


def elementwise(x: Array, bias: Array, gain: Array, shift: Array) -> list[Array]:
    return [_layer_norm(_gelu(x + bias), gain, shift)]


def softmax(x: Array) -> list[Array]:
    return [jax.nn.softmax(x)]


def transpose(x: Array) -> list[Array]:
    return [x.T]


def sums(x: Array) -> list[Array]:
    return [x.sum(1)]


def matmul_bf16(x: Array, w: Array) -> list[Array]:
    return [(x.astype(jnp.bfloat16) @ w.astype(jnp.bfloat16)).astype(jnp.float32)]


def sort(x: Array) -> list[Array]:
    return [jnp.sort(x)]


def top_k(x: Array) -> list[Array]:
    return [jax.lax.top_k(x, TOP)[0]]


def embedding_gradient(ids: Array, rows: Array) -> list[Array]:
    return [jax.ops.segment_sum(rows, ids.astype(jnp.int32), TABLE_ROWS)]


def convolution(x: Array, w: Array, b: Array) -> list[Array]:
    return [jax.nn.relu(_conv(x, w, b))]


def attention(q: Array, k: Array, v: Array) -> list[Array]:
    return [jax.nn.softmax(q @ k.swapaxes(1, 2) * q.shape[2] ** -0.5) @ v]


def decode(x: Array, k: Array, v: Array, up: Array, down: Array) -> list[Array]:
    return [_gelu(attention(x, k, v)[0].reshape(-1, len(up)) @ up) @ down]


def mlp_train(*args: Array) -> list[Array]:
    *weights, x, labels = args

    def mean_loss(p: list[Array]) -> Array:
        hidden = jax.nn.relu(x @ p[0] + p[1])
        hidden = jax.nn.relu(hidden @ p[2] + p[3])
        return -(labels * jax.nn.log_softmax(hidden @ p[4] + p[5])).sum() / len(x)

    loss, gradients = jax.value_and_grad(mean_loss)(weights)
    return [w - LEARNING_RATE * g for w, g in zip(weights, gradients, strict=False)] + [loss]


def ffn(x: Array, w_up: Array, b_up: Array, w_down: Array, b_down: Array) -> list[Array]:
    return [jax.nn.relu(x @ w_up + b_up) @ w_down + b_down]


def transformer(x: Array, *p: Array) -> list[Array]:
    batch, length, width = x.shape
    x = x.reshape(batch * length, width)

    def heads(w: Array, b: Array) -> Array:
        return (x @ w + b).reshape(batch, length, HEADS, -1).transpose(0, 2, 1, 3)

    q, k, v = heads(*p[0:2]), heads(*p[2:4]), heads(*p[4:6])
    scores = jnp.einsum("bhqd,bhkd->bhqk", q * (width / HEADS) ** -0.5, k)
    mixed = (jax.nn.softmax(scores) @ v).transpose(0, 2, 1, 3).reshape(x.shape)
    y = _layer_norm(x + mixed @ p[6] + p[7], *p[8:10])
    y = _layer_norm(y + _gelu(y @ p[10] + p[11]) @ p[12] + p[13], *p[14:16])
    return [y.reshape(batch, length, width)]


def cnn(x: Array, *p: Array) -> list[Array]:
    for stride, stage in ((1, p[0:6]), (2, p[6:12])):
        x = jax.nn.relu(_conv(x, stage[0], stage[1], stride))
        x = jax.nn.relu(x + _conv(jax.nn.relu(_conv(x, stage[2], stage[3])), stage[4], stage[5]))
    return [x.mean((1, 2)) @ p[12] + p[13]]


def _grouped(x: Array, w: Array, stride: int, groups: int = 1) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, w, (stride, stride), "SAME", None, None, layout, groups)


_OPS = networks.Ops(
    conv=_grouped,
    depthwise=lambda x, w, stride: _grouped(x, w[:, :, None], stride, x.shape[-1]),
    pool=lambda x: jax.lax.reduce_window(
        x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"
    ),
    rsqrt=jax.lax.rsqrt,
    relu=jax.nn.relu,
    relu6=jax.nn.relu6,
    mean=lambda x: x.mean((1, 2)),
)
mobilenet_v2 = networks.bind(networks.mobilenet_v2, _OPS)
resnet50 = networks.bind(networks.resnet50, _OPS)
