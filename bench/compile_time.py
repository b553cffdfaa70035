# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times pd-compile against XLA:CPU on tiny programs, and against an earlier build on models."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np
import tensorflow as tf

TINY_TARGET, MODEL_TARGET = 1.0, 0.5
TINY_ROUNDS, MODEL_ROUNDS = 15, 5
SHAPE = (32, 64)

Formula = Callable[[Any, Any], Any]
#: What an eager program compiles, each as TensorFlow and as JAX spell it.
TINY: dict[str, tuple[Formula, Formula]] = {
    "add": (tf.add, jnp.add),
    "scale rows": (lambda x, y: x * y[0], lambda x, y: x * y[0]),
    "divide": (tf.divide, jnp.divide),
    "exp": (lambda x, _: tf.exp(x), lambda x, _: jnp.exp(x)),
    "tanh": (lambda x, _: tf.tanh(x), lambda x, _: jnp.tanh(x)),
    "relu": (lambda x, _: tf.nn.relu(x), lambda x, _: jax.nn.relu(x)),
    "where": (lambda x, y: tf.where(x > y, x, y), lambda x, y: jnp.where(x > y, x, y)),
    "cast": (lambda x, _: tf.cast(x, tf.int32), lambda x, _: x.astype(jnp.int32)),
    "sum": (lambda x, _: tf.reduce_sum(x, 0), lambda x, _: x.sum(0)),
    "max": (lambda x, _: tf.reduce_max(x, 1), lambda x, _: x.max(1)),
    "argmax": (lambda x, _: tf.argmax(x, 1), lambda x, _: x.argmax(1)),
    "softmax": (lambda x, _: tf.nn.softmax(x), lambda x, _: jax.nn.softmax(x)),
    "matmul": (partial(tf.matmul, transpose_b=True), lambda x, y: x @ y.T),
    "transpose": (lambda x, _: tf.transpose(x), lambda x, _: x.T),
    "reshape": (lambda x, _: tf.reshape(x, [-1]), lambda x, _: x.reshape(-1)),
    "slice": (lambda x, _: x[:8, 4:], lambda x, _: x[:8, 4:]),
    "concatenate": (lambda x, y: tf.concat([x, y], 1), lambda x, y: jnp.concatenate([x, y], 1)),
}


def make_encoder() -> Any:
    x = tokens = keras.Input(batch_shape=(1, 128, 768))
    for _ in range(6):
        normed = keras.layers.LayerNormalization()(x)
        x = x + keras.layers.MultiHeadAttention(12, 64)(normed, normed)
        hidden = keras.layers.Dense(3072, "gelu")(keras.layers.LayerNormalization()(x))
        x = x + keras.layers.Dense(768)(hidden)
    return keras.Model(tokens, x)


MODELS: dict[str, Callable[[], Any]] = {
    "ResNet50": lambda: keras.applications.ResNet50(weights=None),
    "transformer encoder": make_encoder,
}


def export(function: Callable[..., Any], shapes: Sequence[Sequence[int]], path: Path) -> list[str]:
    """Writes the program, and gives pd-compile's arguments for it."""
    concrete = tf.function(function, autograph=False).get_concrete_function(
        *(tf.TensorSpec(shape) for shape in shapes)
    )
    path.write_text(tf.mlir.experimental.convert_function(concrete, show_debug_info=True))
    weights = {id(variable.handle): variable for variable in concrete.variables}
    shapes = [*shapes, *(weights.get(id(x), x).shape for x in concrete.captured_inputs)]
    types = ["x".join([*map(str, shape), "f32"]) for shape in shapes]
    return [str(path), *(f"--input-type={type_}" for type_ in types)]


def time_compiler(compiler: Path, arguments: Sequence[str]) -> float:
    start = time.perf_counter()
    subprocess.run([compiler, *arguments, "-o", "-"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def time_xla(formula: Formula) -> float:
    """Without tracing and lowering, as pd-compile starts from text too."""
    jax.clear_caches()
    lowered = jax.jit(formula).lower(*[np.ones(SHAPE, np.float32)] * 2)
    start = time.perf_counter()
    lowered.compile()
    return time.perf_counter() - start


def take_turns(rounds: int, *runs: Callable[[], float]) -> list[float]:
    times = [[run() for run in runs] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*times, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", type=Path)
    parser.add_argument("--baseline", type=Path, help="the pd-compile of release 0.1")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, ratios = Path(folder, "program.mlir"), []
        for name, (in_tensorflow, in_jax) in TINY.items():
            arguments = export(lambda x, y, f=in_tensorflow: f(x, y), [SHAPE] * 2, path)
            ours, xla = take_turns(
                TINY_ROUNDS,
                partial(time_compiler, options.compiler, arguments),
                partial(time_xla, in_jax),
            )
            ratios.append(ours / xla)
            print(f"{name}: {ours * 1e3:.1f} ms, XLA {xla * 1e3:.1f} ms")
        median = statistics.median(ratios)
        print(f"median tiny program, ours / XLA: {median:.2f} (target: at most {TINY_TARGET})")
        met = median <= TINY_TARGET

        for name, make in MODELS.items() if options.baseline else ():
            model = make()
            arguments = export(model, [(1, *model.input_shape[1:])], path)
            ours, baseline = take_turns(
                MODEL_ROUNDS,
                *(
                    partial(time_compiler, x, arguments)
                    for x in (options.compiler, options.baseline)
                ),
            )
            print(
                f"{name}: {ours:.2f} s, baseline {baseline:.2f} s, "
                f"ratio {ours / baseline:.2f} (target: at most {MODEL_TARGET})"
            )
            met &= ours <= MODEL_TARGET * baseline
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
