# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs a tensor program on several devices.

`ParallelDevice` runs a function once on each device, and `Mesh` splits one over them.
"""

from pdev._checkpoint import restore, save
from pdev._cluster import Cluster, join_cluster
from pdev._device import ParallelDevice
from pdev._errors import (
    CancelledError,
    CompilerWarning,
    DeadlineExceededError,
    Error,
    FailedCheckError,
    InvalidArgumentError,
    NotFoundError,
    OutOfMemoryError,
    ScopeError,
    UnsupportedError,
)
from pdev._function import Function, load
from pdev._mesh import Mesh
from pdev._native import version as __version__
from pdev._ops import op
from pdev._report import Report
from pdev._runtime import add_logging_device, configure, list_devices, load_plugin
from pdev._scope import keep_on_devices
from pdev._tensor import Tensor, Variable, from_dlpack, tensor

__all__ = [
    "CancelledError",
    "Cluster",
    "CompilerWarning",
    "DeadlineExceededError",
    "Error",
    "FailedCheckError",
    "Function",
    "InvalidArgumentError",
    "Mesh",
    "NotFoundError",
    "OutOfMemoryError",
    "ParallelDevice",
    "Report",
    "ScopeError",
    "Tensor",
    "UnsupportedError",
    "Variable",
    "__version__",
    "add_logging_device",
    "configure",
    "from_dlpack",
    "join_cluster",
    "keep_on_devices",
    "list_devices",
    "load",
    "load_plugin",
    "op",
    "restore",
    "save",
    "tensor",
]
