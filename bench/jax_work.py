#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times the `pdev` platform against XLA:CPU: training, small calls, and a cold start."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from turns import get_time, report, take_turns

WIDTH, HEADS, DEPTH, VOCABULARY = 512, 8, 4, 4096
TOKENS = np.random.default_rng(0).integers(VOCABULARY, size=(8, 129), dtype=np.int32)
OPTIMIZER = optax.adam(1e-4)
#: For tensor parallelism, by a kernel's layer.
SPLITS = dict.fromkeys(["query", "key", "value", "up", "head"], P(None, "d")) | {
    "out": P("d"),
    "down": P("d"),
}


class Block(nn.Module):  # type: ignore[misc]
    @nn.compact  # type: ignore[misc]
    def __call__(self, x: Any) -> Any:
        mask = nn.make_causal_mask(x[..., 0])
        x += nn.MultiHeadDotProductAttention(HEADS)(nn.LayerNorm()(x), mask=mask)
        hidden = nn.gelu(nn.Dense(4 * WIDTH, name="up")(nn.LayerNorm()(x)))
        return x + nn.Dense(WIDTH, name="down")(hidden)


class Transformer(nn.Module):  # type: ignore[misc]
    @nn.compact  # type: ignore[misc]
    def __call__(self, tokens: Any) -> Any:
        x = nn.Embed(VOCABULARY, WIDTH)(tokens)
        for _ in range(DEPTH):
            x = Block()(x)
        return nn.Dense(VOCABULARY, name="head")(nn.LayerNorm()(x))


def initialize() -> Any:
    weights = Transformer().init(jax.random.key(0), TOKENS[:, 1:])
    return weights, OPTIMIZER.init(weights)


def step(state: Any, tokens: Any) -> Any:
    def get_loss(weights: Any) -> Any:
        logits = Transformer().apply(weights, tokens[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean()

    loss, gradients = jax.value_and_grad(get_loss)(state[0])
    updates, moments = OPTIMIZER.update(gradients, state[1])
    return (optax.apply_updates(state[0], updates), moments), loss


def make_trainer(state: Any, devices: Sequence[Any], splits_weights: bool) -> Callable[[], float]:
    mesh = Mesh(np.array(devices), ("d",))

    def get_sharding(path: Any, x: Any) -> NamedSharding:
        is_split = splits_weights and x.ndim and path[-1].key == "kernel"
        return NamedSharding(mesh, SPLITS.get(path[-2].key, P()) if is_split else P())

    shardings = jax.tree.map_with_path(get_sharding, state)
    state = jax.device_put(jax.tree.map(np.array, state), shardings)
    tokens = jax.device_put(TOKENS, NamedSharding(mesh, P() if splits_weights else P("d")))
    jitted = jax.jit(step, donate_argnums=0, out_shardings=(shardings, None))

    def train() -> float:
        nonlocal state
        state, loss = jax.block_until_ready(jitted(state, tokens))
        return float(loss)

    return train


def time_training() -> list[bool]:
    with jax.default_device(jax.devices("cpu")[0]):
        state = jax.jit(initialize)()
    met = []
    for name, splits_weights in ("data", False), ("tensor", True):
        groups = jax.devices("pdev"), jax.devices("cpu"), jax.devices("cpu")[:1]
        trainers = [make_trainer(state, devices, splits_weights) for devices in groups]
        losses = [[train() for _ in range(4)] for train in trainers]
        np.testing.assert_allclose(losses[0], losses[2], rtol=1e-3)
        ours, *others = take_turns([partial(get_time, train) for train in trainers], 9)
        best = min(others, key=np.median)
        met.append(report(f"a {name}-parallel step", ours, best, 1 / 1.3))
    return met


def compare_calls(name: str, make: Callable[[Any], Any], target: float) -> bool:
    calls = [make(jax.devices(platform)) for platform in ("pdev", "cpu")]
    np.testing.assert_array_equal(*(call() for call in calls))

    def repeat(call: Callable[[], Any]) -> None:
        for _ in range(1000):
            call().block_until_ready()

    ours, other = take_turns([partial(get_time, partial(repeat, call)) for call in calls], 21)
    return report(f"1,000 {name}", ours, other, target)


def time_calls() -> list[bool]:
    x = np.arange(32, dtype=np.float32)

    def make_sum(devices: Any) -> Any:
        return partial(jax.jit(lambda x: x + x), jax.device_put(x, devices[0]))

    def make_psum(devices: Any) -> Any:
        mesh = Mesh(np.array(devices), ("d",))
        psum = partial(jax.lax.psum, axis_name="d")
        mapped = jax.shard_map(psum, mesh=mesh, in_specs=P("d"), out_specs=P())
        return partial(jax.jit(mapped), jax.device_put(x, NamedSharding(mesh, P("d"))))

    return [
        compare_calls("tiny calls on one device", make_sum, 1.25),
        compare_calls("small calls with a psum", make_psum, 1 / 5),
    ]


def start_cold(platform: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        settings = {"JAX_PLATFORMS": platform, "PDEV_CACHE_DIR": cache}
        command = [sys.executable, __file__, "--start"]
        return float(subprocess.check_output(command, env=os.environ | settings))


def time_start() -> list[bool]:
    ours, other = take_turns([partial(start_cold, x) for x in ("pdev", "cpu")], 3)
    return [report("initialisation and an eager step, with cold caches", ours, other, 1.25)]


def main() -> int:
    parts = {"start": time_start, "calls": time_calls, "training": time_training}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--start", action="store_true", help="print the time of one start")
    options = parser.parse_args()
    if options.start:
        print(get_time(lambda: jax.block_until_ready(step(initialize(), TOKENS))))
        return 0
    met = time_start() if "start" in options.only else []
    os.environ["PDEV_DEVICES"] = "CPU:0,CPU:1"
    jax.config.update("jax_platforms", "pdev,cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    met += [x for name in options.only if name != "start" for x in parts[name]()]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
