# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Any system on a whole model, ours too, as its users would call it from Python."""

import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import keras
import numpy as np
from keras_models import build
from models import MODELS, NEW_TOKENS, PROMPT_TOKENS, Model
from worker import Program, serve_program
from workloads import DEVICES, Array

Function = Callable[..., Any]


def _compile_with_openvino(function: Function, workload: Model) -> Function:
    import openvino as ov
    import tensorflow as tf

    options = {
        "INFERENCE_PRECISION_HINT": "bf16" if workload.precision == "bfloat16" else "f32",
        "INFERENCE_NUM_THREADS": len(os.sched_getaffinity(0)),
    }
    requests: dict[tuple[int, ...], Any] = {}

    def run(*inputs: Array) -> list[Array]:
        if (key := inputs[0].shape) not in requests:
            traced = tf.function(function).get_concrete_function(*map(tf.constant, inputs))
            compiled = ov.compile_model(ov.convert_model(traced), "CPU", options)
            # OpenVINO orders the outputs by name.
            ports = [compiled.output(output.name) for output in traced.outputs]
            requests[key] = compiled.create_infer_request(), ports
        request, ports = requests[key]
        results = request.infer(list(inputs), share_inputs=True)
        return [results[port] for port in ports]

    return run


def _compile(system: str, function: Function, workload: Model) -> Function:
    """For the systems that take a function of TensorFlow's."""
    if system == "openvino":
        return _compile_with_openvino(function, workload)
    if system == "keras-tf":
        import tensorflow as tf

        return tf.function(function)  # type: ignore[no-any-return]
    import pdev

    if system == "pdev-auto":
        return pdev.Mesh(x=DEVICES).shard(function, layouts="auto")
    return pdev.Mesh(x=1).shard(function, layouts={})


def _get_values(variables: list[Any]) -> list[Any]:
    return [variable.value for variable in variables]


def _compile_inference(system: str, model: Any, workload: Model) -> Function:
    def finish(outputs: Any) -> list[Any]:
        return outputs if isinstance(outputs, list) else [keras.ops.cast(outputs, "float32")]

    def pack(inputs: tuple[Any, ...]) -> Any:
        return list(inputs) if len(inputs) > 1 or workload.builder != "application" else inputs[0]

    if system != "keras-jax":
        return _compile(system, lambda *inputs: finish(model(pack(inputs))), workload)
    import jax

    state = _get_values(model.trainable_variables), _get_values(model.non_trainable_variables)
    run = jax.jit(lambda state, *inputs: finish(model.stateless_call(*state, pack(inputs))[0]))
    return lambda *inputs: run(state, *inputs)


def _compile_training(system: str, model: Any, workload: Model) -> Function:
    optimizer, weights = keras.optimizers.Adam(1e-5), model.trainable_variables
    optimizer.build(weights)
    if system != "keras-jax":
        import tensorflow as tf

        def step(x: Any) -> list[Any]:
            with tf.GradientTape() as tape:
                loss = keras.ops.mean(keras.ops.square(model([x])))
            optimizer.apply(tape.gradient(loss, weights))
            return [loss]

        return _compile(system, step, workload)
    import jax

    def update(values: Any, moments: Any, x: Any) -> Any:
        def get_loss(values: Any) -> Any:
            return keras.ops.mean(keras.ops.square(model.stateless_call(values, [], [x])[0]))

        loss, gradients = jax.value_and_grad(get_loss)(values)
        return loss, *optimizer.stateless_apply(moments, gradients, values)

    compiled = jax.jit(update, donate_argnums=(0, 1))
    state = [_get_values(weights), _get_values(optimizer.variables)]

    def run(x: Any) -> list[Any]:
        loss, *state[:] = jax.block_until_ready(compiled(*state, x))
        return [loss]

    return run


def _place(system: str, inputs: list[Array]) -> list[Any]:
    """The peers keep their inputs as their own tensors. Ours are NumPy's in each call."""
    return [keras.ops.array(x) for x in inputs] if system.startswith("keras") else inputs


def build_program(system: str, workload: Model) -> Program:
    # OpenVINO is given an f32 model, and lowers the precision itself.
    is_lowered = system == "openvino" and workload.precision == "bfloat16"
    model, inputs = build(workload, "float32" if is_lowered else workload.precision)
    compile_task = _compile_training if workload.task == "train" else _compile_inference
    run, placed = compile_task(system, model, workload), _place(system, inputs)

    def call() -> Array:
        return np.asarray(run(*placed)[0])

    def generate() -> Array:
        caches = _place(system, model.make_caches(PROMPT_TOKENS + NEW_TOKENS))
        tokens: Array = np.array([464, 2106, 286, 262, 17050, 6140, 351, 262], np.int32)
        positions: Array = np.arange(PROMPT_TOKENS, dtype=np.int32)
        text = []
        for _ in range(NEW_TOKENS):
            logits, *caches = run(tokens, positions, *caches)
            tokens, positions = np.asarray(logits).argmax(-1).astype(np.int32), positions[-1:] + 1
            text.append(tokens)
        return np.concatenate(text)

    if workload.task == "train":
        # What a step takes off the loss shows whether its gradients are right.
        return Program(call, lambda loss: [loss, loss - call()])
    return Program(generate if workload.task == "generate" else call, lambda result: [result])


if __name__ == "__main__":
    name = sys.argv[1]
    package = {"keras-tf": "tensorflow_cpu", "keras-jax": "jax", "openvino": "openvino"}
    program = build_program(name, MODELS[sys.argv[2]])
    serve_program(program, version(package[name]) if name in package else "")
