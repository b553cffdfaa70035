# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Usage: tf_worker.py WORKLOAD CALLS   One worker of MultiWorkerMirroredStrategy.

It checks its first step, and prints the median microseconds of the later ones.
"""

import statistics
import sys
import time

import numpy as np
import reference
import tensorflow as tf
import tf_models
from check import result_error
from workloads import DEVICES, LEARNING_RATE, WORKLOADS, make_inputs


def main(name: str, calls: int) -> None:
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    workload = WORKLOADS[name]
    *initial, x, labels = inputs = make_inputs(workload)
    rows = [
        tf.constant(np.split(a, DEVICES)[strategy.cluster_resolver.task_id]) for a in (x, labels)
    ]
    with strategy.scope():
        first = tf.VariableAggregation.ONLY_FIRST_REPLICA
        weights = [tf.Variable(value, aggregation=first) for value in initial]
    # Its optimizers also update each worker's own copy, with no further exchange.
    own = [strategy.experimental_local_results(weight)[0] for weight in weights]

    def replica(own_x: tf.Tensor, own_labels: tf.Tensor) -> tf.Tensor:
        parts = tf_models.mlp_gradients([w.value() for w in own], own_x, own_labels, len(x))
        *gradients, loss = tf.distribute.get_replica_context().all_reduce("SUM", parts)
        for weight, gradient in zip(own, gradients, strict=True):
            tf.raw_ops.ResourceApplyGradientDescent(
                var=weight.handle, alpha=LEARNING_RATE, delta=gradient
            )
        return loss

    step = tf.function(lambda *args: strategy.run(replica, args), autograph=False)
    loss = step(*rows).numpy()
    got = [*(weight.numpy() for weight in own), loss]
    result_error(workload, inputs, reference.evaluate(workload, inputs), got)
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        step(*rows).numpy()
        times.append(time.perf_counter() - start)
    print(statistics.median(times) * 1e6)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
