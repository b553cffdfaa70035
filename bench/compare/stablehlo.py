# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Usage: stablehlo.py WORKLOAD   Prints the JAX model as StableHLO."""

import sys

import jax
import jax_models
from workloads import WORKLOADS

if __name__ == "__main__":
    workload = WORKLOADS[sys.argv[1]]
    specs = [jax.ShapeDtypeStruct(arg.shape, "float32") for arg in workload.args]
    print(jax.jit(getattr(jax_models, workload.model)).lower(*specs).as_text())
