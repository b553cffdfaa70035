# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The workloads for one GPU, each at a size for the simulator and one for hardware."""

from workloads import WORKLOADS, Arg, Workload, scale

MEMORY_BOUND = {"add", "elementwise", "softmax", "sums", "transpose"}
FACTORS = {
    "elementwise": 16,
    "mlp_train": 32,
    "mlp_train_small": 1,
    "ffn_tensor_parallel": 32,
    "transformer_block": 16,
    "cnn_infer": 32,
}


def _passes(rows: int, width: int) -> list[Workload]:
    x, y = Arg("x", (rows, width)), Arg("y", (rows, width))
    return [
        Workload("add", "add", (x, y), (x.shape,), 0),
        Workload("softmax", "softmax", (x,), (x.shape,), 0),
        Workload("sums", "sums", (x,), ((rows,),), 0),
        Workload("transpose", "transpose", (x,), ((width, rows),), 0),
    ]


SIZES = {
    "small": [*_passes(256, 1024), *(WORKLOADS[name] for name in FACTORS)],
    "large": [*_passes(65536, 1024), *(scale(WORKLOADS[name], n) for name, n in FACTORS.items())],
}
