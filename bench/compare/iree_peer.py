# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The IREE peer, which compiles the StableHLO of the JAX model."""

import functools
import importlib.metadata
import subprocess
import sys
from pathlib import Path
from typing import Any

import iree.runtime
import numpy as np
from system import HERE
from worker import Program, serve
from workloads import Array, Workload

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]


def build(system: str, workload: Workload, inputs: list[Array]) -> Program:
    config = iree.runtime.Config("local-task")
    args = [iree.runtime.asdevicearray(config.device, x) for x in inputs]

    @functools.cache
    def load() -> Any:
        # Other processes export and compile, so that their memory is not counted.
        export = [sys.executable, "-B", str(HERE / "stablehlo.py"), workload.name]
        # At O2 and O3, IREE 3.14 gives the training steps wrong weights.
        tuning = ["--iree-opt-level=O0" if workload.updated else "--iree-opt-level=O3"]
        tuning += ["--iree-opt-data-tiling"] if system == "iree-tiled" else []
        compiler = [str(Path(sys.executable).with_name("iree-compile")), "-", *FLAGS, *tuning]
        code = subprocess.check_output(compiler, input=subprocess.check_output(export))
        module = iree.runtime.VmModule.copy_buffer(config.vm_instance, code)
        return iree.runtime.load_vm_module(module, config).main

    def call() -> list[Any]:
        returned = load()(*args)
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        args[: workload.updated] = results[: workload.updated]
        return results

    return Program(call, lambda results: [np.array(x.to_host()) for x in results])


if __name__ == "__main__":
    serve(build, importlib.metadata.version("iree-base-runtime"))
