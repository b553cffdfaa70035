# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Calls under a `tf.GradientTape` or inside a `tf.function`, which cannot see what a call does."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from pdev import _eager, _nest
from pdev._errors import Error, UnsupportedError
from pdev._tensorflow import as_variable


def pause(title: str) -> Any:
    if not tf.executing_eagerly():
        raise UnsupportedError(
            f"{title} runs on pdev's devices, so it cannot be called inside a tf.function or "
            "another of pdev's functions. Give pdev the outer function; for Keras's fit, use "
            "mesh.distribute(model)."
        )
    return _eager.stop_recording()


def refuse_watched(inputs: Sequence[Any]) -> None:
    if _eager.is_watched([x for x in inputs if isinstance(x, tf.Tensor)]):
        raise UnsupportedError("a gradient cannot pass through place; use tf.stop_gradient")


def record(title: str, inputs: Sequence[Any], result: Any) -> Any:
    """If the tape watches an input, gives TensorFlow's tensors, whose gradient is an error."""

    def refuse(*_: Any) -> NoReturn:
        raise UnsupportedError(
            f"a gradient cannot pass through {title}, which runs on pdev's devices. Open the tape "
            "inside the function that you give pdev, or use tf.stop_gradient on its result."
        )

    sources = [x for x in inputs if isinstance(x, tf.Tensor)]
    for variable in (x for x in map(as_variable, inputs) if x is not None):
        if variable.trainable:
            _eager.variable_accessed(variable)
        sources.append(variable.handle)
    if not sources or not _eager.is_watched(sources):
        return result
    leaves, structure = _nest.flatten(result)
    try:
        leaves = [None if x is None else tf.constant(np.asarray(x)) for x in leaves]
    except Error:
        refuse()  # A value on each device is no tensor of TensorFlow's.
    _eager.record_operation("pdev", [x for x in leaves if x is not None], sources, refuse, refuse)
    return _nest.unflatten(structure, leaves)
