# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The TensorFlow peers. Eager calls on CPU devices return only once they have finished."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tf_models
from worker import Program, serve
from workloads import DEVICES, LEARNING_RATE, Array, Workload

SMALL = 1 << 16  # Elements: below this, a collective's overhead costs more than a copy.


def _sum_in_buckets(values: list[tf.Tensor]) -> list[tf.Tensor]:
    """All-reduces the large values one by one and the small ones packed together."""
    small = [i for i, value in enumerate(values) if value.shape.num_elements() < SMALL]
    large = [i for i in range(len(values)) if i not in small]
    if len(small) < 2:
        return tf_models.sum_over_devices(values)
    bucket = tf.concat([tf.reshape(values[i], [-1]) for i in small], 0)
    bucket, *sums = tf_models.sum_over_devices([bucket] + [values[i] for i in large])
    sums += tf.split(bucket, [values[i].shape.num_elements() for i in small])
    by_index = dict(zip(large + small, sums, strict=False))
    return [tf.reshape(by_index[i], value.shape) for i, value in enumerate(values)]


def _bind(
    system: str, workload: Workload, args: list[tf.Tensor], combine: tf_models.Combine
) -> tuple[Callable[[], list[tf.Tensor]], list[tf.Variable]]:
    """Returns the call, and the weights that it updates in place."""
    weights = [tf.Variable(arg) for arg in args[: workload.updated]]

    def train(x: tf.Tensor, labels: tf.Tensor) -> list[tf.Tensor]:
        batch = workload.args[-1].shape[0]
        *gradients, loss = combine(tf_models.mlp_gradients(weights, x, labels, batch))
        for weight, gradient in zip(weights, gradients, strict=False):
            tf.raw_ops.ResourceApplyGradientDescent(
                var=weight.handle, alpha=LEARNING_RATE, delta=gradient
            )
        return [loss]

    model: Callable[..., list[tf.Tensor]] = train if weights else getattr(tf_models, workload.model)
    if workload.model == "ffn":
        model = functools.partial(tf_models.ffn, combine=combine)
    operands = args[workload.updated :]
    if system.endswith("-eager"):
        return lambda: model(*operands), weights
    function = tf.function(model, autograph=False, jit_compile=system == "tf-xla")
    # Traced by the first call. The operands stay arguments: captured ones could be folded.
    concrete = functools.cache(lambda: function.get_concrete_function(*operands))
    return lambda: concrete()(*operands), weights


def _single(system: str, workload: Workload, inputs: list[Array]) -> Program:
    call, weights = _bind(system, workload, [tf.constant(x) for x in inputs], combine=list)
    return Program(call, lambda results: [x.numpy() for x in weights + results])


def _parallel(system: str, workload: Workload, inputs: list[Array]) -> Program:
    # Not public API, so the other peers must not depend on this import.
    from tensorflow.python.distribute.parallel_device import parallel_device

    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(
        cpu, [tf.config.LogicalDeviceConfiguration()] * DEVICES
    )
    device = parallel_device.ParallelDevice([f"/device:CPU:{i}" for i in range(DEVICES)])

    def scatter(x: Array, split: int | None) -> tf.Tensor:
        parts = [x] * DEVICES if split is None else np.split(x, DEVICES, split)
        placed = []
        for component, part in zip(device.components, parts, strict=False):
            with tf.device(component):
                placed.append(tf.identity(part))
        return device.pack(placed)

    def gather(x: Any) -> Array:
        parts: list[Array] = [part.numpy() for part in device.unpack(x)]
        if workload.split_results:
            return np.concatenate(parts)
        for part in parts[1:]:
            np.testing.assert_array_equal(part, parts[0], "the devices disagree")
        return parts[0]

    args = [scatter(x, arg.split) for x, arg in zip(inputs, workload.args, strict=False)]
    device.__enter__()  # For the life of the process, to keep it out of the timed call.
    call, weights = _bind(system, workload, args, _sum_in_buckets)
    return Program(call, lambda results: [gather(x) for x in weights + results])


def build(system: str, workload: Workload, inputs: list[Array]) -> Program:
    return (_parallel if "parallel-device" in system else _single)(system, workload, inputs)


if __name__ == "__main__":
    serve(build, tf.__version__)
