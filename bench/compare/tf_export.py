# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Usage: tf_export.py WORK_DIR WORKLOAD...   Writes each WORK_DIR/WORKLOAD/model.mlir."""

import sys
from pathlib import Path

import tensorflow as tf
import tf_models
from workloads import DEVICES, WORKLOADS, Workload


def to_mlir(workload: Workload) -> str:
    """One device's program for a replicated workload, else the unsplit program."""
    parts = DEVICES if workload.replicated else 1
    specs = [
        tf.TensorSpec((arg.shape[0] // parts, *arg.shape[1:]), tf.float32, arg.name)
        for arg in workload.args
    ]
    function = tf.function(getattr(tf_models, workload.model), autograph=False)
    return str(tf.mlir.experimental.convert_function(function.get_concrete_function(*specs)))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.mlir").write_text(to_mlir(WORKLOADS[name]))
