# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The JAX peers."""

import jax
import jax_models
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from worker import Program, serve
from workloads import AXIS, DEVICES, Array, Workload


def _spec(split: int | None) -> PartitionSpec:
    return PartitionSpec() if split is None else PartitionSpec(*[None] * split, AXIS)


def build(system: str, workload: Workload, inputs: list[Array]) -> Program:
    model = getattr(jax_models, workload.model)
    donated = tuple(range(workload.updated))
    if system == "jax-sharded":
        jax.config.update("jax_num_cpu_devices", DEVICES)
        mesh = Mesh(np.array(jax.devices("cpu")), (AXIS,), axis_types=(AxisType.Auto,))
        in_specs = tuple(_spec(arg.split) for arg in workload.args)
        out_spec = _spec(0 if workload.split_results else None)
        if workload.replicated:
            model = jax.shard_map(model, mesh=mesh, in_specs=in_specs, out_specs=out_spec)
        args = [
            jax.device_put(x, NamedSharding(mesh, s))
            for x, s in zip(inputs, in_specs, strict=False)
        ]
        step = jax.jit(model, donate_argnums=donated, out_shardings=NamedSharding(mesh, out_spec))
    else:
        # Every call is waited for, so handing it to another thread only adds latency.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        args = [jax.device_put(x, jax.devices("cpu")[0]) for x in inputs]
        step = jax.jit(model, donate_argnums=donated)
    jax.block_until_ready(args)

    def call() -> list[jax.Array]:
        results: list[jax.Array] = step(*args)
        for result in results:
            result.block_until_ready()
        args[: workload.updated] = results[: workload.updated]
        return results

    return Program(call, lambda results: [np.array(x) for x in results])


if __name__ == "__main__":
    serve(build, jax.__version__)
