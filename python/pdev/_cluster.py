# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Devices in other processes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pdev._runtime import get_runtime


@dataclass(frozen=True)
class Cluster:
    #: This process's position in `tasks`.
    rank: int
    #: Such as "/job:worker/task:1", by rank.
    tasks: tuple[str, ...]

    def devices(self, name: str = "CPU:0") -> list[str]:
        """That device of each task."""
        return [f"{task}/device:{name}" for task in self.tasks]


def join_cluster(
    description: str | Mapping[str, Any] | None = None,
    *,
    communicator: Any = None,
    patience: float | None = None,
) -> Cluster:
    """Returns once every process that mpirun has started has called it.

    `description` gives the jobs that the ranks have in turn, as in "chief=1,worker=2", or is what
    `TF_CONFIG` holds, which is the default. `communicator` is one of mpi4py's, in place of the
    world. A task that is silent for `patience` seconds, by default 60, ends the job. Without
    arguments, it also gives the cluster that naming a task's device has joined.
    """
    context = get_runtime().context
    if not context.task_names or any(x is not None for x in (description, communicator, patience)):
        text = json.dumps(dict(description)) if isinstance(description, Mapping) else description
        handle = None if communicator is None else communicator.py2f()
        context.join_cluster(text or "", handle, round((patience or 0) * 1e9))
    return Cluster(context.rank, tuple(context.task_names))
