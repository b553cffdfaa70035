# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The peers, and the driver's end of a peer's process (worker.py is the other end)."""

import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from models import Model
from system import HERE, TIMEOUT_S, Failure, Measurement, last_line
from workloads import Array, Workload

PEERS = (
    "tf-parallel-device",
    "tf-parallel-device-eager",
    "tf-single",
    "tf-xla",
    "jax-sharded",
    "jax-single",
    "iree",
    "iree-tiled",
)

# On whole models, ours are called from Python too. The first gives the reference results.
MODEL_SINGLE, MODEL_AUTO = MODEL_PRODUCTS = "pdev-single", "pdev-auto"
MODEL_SYSTEMS = ("keras-tf", "keras-jax", "openvino", *MODEL_PRODUCTS)

# TensorFlow turns oneDNN on by itself only for some CPUs. The caller's environment wins.
ENVIRONMENT = {"TF_ENABLE_ONEDNN_OPTS": "1", **os.environ}
CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}


def peers_for(workload: Workload | Model) -> list[str]:
    if isinstance(workload, Model):
        return [name for name in MODEL_SYSTEMS if name != "openvino" or workload.task != "train"]
    if workload.is_scaled:
        return []
    if workload.model == "allreduce":
        return ["tf-parallel-device", "jax-sharded"]
    return [name for name in PEERS if workload.name == "dispatch" or not name.endswith("-eager")]


class Peer:
    """One peer on one workload, in a process that sleeps between requests."""

    def __init__(self, name: str, python: str, workload: Workload | Model, folder: Path) -> None:
        self.name = name
        self.measurement = Measurement()
        self._log = folder / f"{name}.log"
        self._results = folder / f"{name}.npz"
        script = HERE / f"{'model' if name in MODEL_SYSTEMS else name.split('-')[0]}_peer.py"
        own = {
            "KERAS_BACKEND": "jax" if name == "keras-jax" else "tensorflow",
            "PDEV_CACHE_DIR": str(folder / f"{name}.cache"),
        }
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(TIMEOUT_S)
        self._replies = self._socket.makefile()
        with theirs, self._log.open("w") as log:
            self._process = subprocess.Popen(
                [python, "-B", script, name, workload.name],
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                env=ENVIRONMENT | CPU_ONLY | own,
            )

    def wait_until_ready(self) -> None:
        self.measurement.version = self._ask()["version"]

    def first_call(self) -> list[Array]:
        self.measurement.first_call_ms = self._ask(results_to=str(self._results))["first_call_ms"]
        with np.load(self._results) as archive:
            results = list(archive.values())
        self._results.unlink()
        return results

    def time_round(self, seconds: float) -> float:
        reply = self._ask(seconds=seconds)
        self.measurement.peak_rss_mib = reply["peak_rss_mib"]
        return float(reply["median_us"])

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        self._socket.close()

    def _ask(self, **request: float | str) -> dict[str, Any]:
        """Sends the request, if there is one, and reads one reply."""
        try:
            if request:
                self._socket.sendall(json.dumps(request).encode() + b"\n")
            return dict(json.loads(self._replies.readline()))
        except (OSError, ValueError) as error:
            if isinstance(error, TimeoutError):
                self.close()
                raise Failure(f"no answer in {TIMEOUT_S} s") from error
            try:
                self._process.wait(10)  # Its traceback may follow the closing of the socket.
            except subprocess.TimeoutExpired:
                self.close()
            reason = last_line(self._log.read_text(errors="replace"))
            raise Failure(f"exit status {self._process.returncode}: {reason}") from error
