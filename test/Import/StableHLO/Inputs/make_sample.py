"""Writes one program in each of StableHLO's forms, into the working folder. Needs JAX."""

import os
from pathlib import Path

os.environ["JAX_NUM_CPU_DEVICES"] = "4"

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import PartitionSpec as P

jax.config.update("jax_traceback_in_locations_limit", 0)
MESH = jax.sharding.Mesh(np.array(jax.devices())[::-1].reshape(2, 2), ("x", "y"))


def sample(x):
    total = jax.shard_map(lambda x: lax.psum(x, "x"), mesh=MESH, in_specs=P("x"), out_specs=P())
    best, places = lax.top_k(total(x @ x.T), 2)
    grown = lax.while_loop(lambda y: y.sum() < 99, lambda y: y * 2, jnp.cumsum(abs(x), 1))
    return best, x[places[0]], grown, jnp.fft.fft(lax.erf(x))


if __name__ == "__main__":
    function, x = jax.jit(sample), np.sin(np.arange(12, dtype=np.float32)).reshape(4, 3)
    lowered = function.lower(x)
    generic = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    Path("sample.mlir").write_text(lowered.as_text())
    Path("sample-generic.mlir").write_text(generic)
    Path("sample.mlirbc").write_bytes(jax.export.export(function)(x).mlir_module_serialized)
    np.savez("sample.npz", x, *function(x))
