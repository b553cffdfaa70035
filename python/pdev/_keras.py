# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs the steps of Keras's `fit`, `evaluate` and `predict` on a mesh."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import wraps
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pdev import _eager, _nest
from pdev._function import Function
from pdev._plan import Plan
from pdev._scope import keep_on_devices
from pdev._tensor import Tensor, tensor


class Steps:
    """What `Mesh.distribute` gives: the sharded functions that Keras calls with each batch."""

    def __init__(self, model: Any, plan: Plan) -> None:
        """Not for users."""
        self._model, self._plan = model, plan
        self._functions: dict[str, Function] = {}
        #: Those that have had the first task's variables.
        self._agreed: set[str] = set()

    @property
    def train(self) -> Function:
        return self._get("train")

    @property
    def test(self) -> Function:
        return self._get("test")

    @property
    def predict(self) -> Function:
        return self._get("predict")

    def _get(self, kind: str) -> Function:
        if kind not in self._functions or getattr(self._model, f"{kind}_function") is None:
            self._make(kind, force=True)
        return self._functions[kind]

    def _make(self, kind: str, force: bool = False) -> None:
        """In place of `make_train_function` and its like. `compile` resets what they set."""
        model = self._model
        if getattr(model, f"{kind}_function") is not None and not force:
            return
        function = self._functions[kind] = Function(getattr(model, f"{kind}_step"), self._plan)
        self._agreed.discard(kind)

        def run_steps(batches: Iterator[Any]) -> Any:
            logs = [
                self._run(kind, function, x) for x in islice(batches, model.steps_per_execution)
            ]
            if not logs:
                raise StopIteration
            return logs[-1]

        def predict(batches: Sequence[Any]) -> Any:
            outputs = [self._run(kind, function, x) for x in batches]
            return tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *outputs)

        setattr(model, f"{kind}_function", predict if kind == "predict" else run_steps)

    def _run(self, kind: str, function: Function, batch: Any) -> Any:
        leaves, structure = _nest.flatten(batch)
        leaves = [None if isinstance(x, tf.experimental.Optional) else x for x in leaves]
        if self._plan.spans_tasks:
            leaves = self._take_from_first_task(leaves)
        batch = _nest.unflatten(structure, leaves)
        if self._plan.spans_tasks and kind not in self._agreed:
            # Tracing builds the variables, and each task has drawn its own first values.
            captured = function._specialize((batch,), {})[0].captured
            variables = [x for x in captured if isinstance(x, tf.Variable)]
            for variable, value in zip(
                variables, self._take_from_first_task(variables), strict=True
            ):
                variable.assign(value)
            self._agreed.add(kind)
        results, structure = _nest.flatten(function(batch))
        return _nest.unflatten(structure, [None if x is None else self._read(x) for x in results])

    def _read(self, result: Tensor) -> Any:
        return np.asarray(result.gather() if self._plan.spans_tasks else result)[()]

    def _take_from_first_task(self, values: Sequence[Any]) -> list[Any]:
        """Each task shuffles in its own way, so even their shapes may differ."""
        first = f"{self._plan.runtime.context.task_names[0]}/device:CPU:0"

        def take(value: Any) -> Any:
            return np.asarray(tensor(value, first, copy=False).gather())

        arrays = [np.asarray(x) for x in values if x is not None]
        sizes = iter(take(np.array([size for x in arrays for size in x.shape], np.int64)))
        shapes = [tuple(islice(sizes, x.ndim)) for x in arrays]
        taken = (
            take(x if x.shape == shape else np.empty(shape, x.dtype))
            for x, shape in zip(arrays, shapes, strict=True)
        )
        return [None if x is None else next(taken) for x in values]

    def _keeping_variables(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """A scope spares each step the copies, unless it could not see who reads a variable."""

        @wraps(method)
        def run(*args: Any, **kwargs: Any) -> Any:
            datasets = [x for x in (*args, *kwargs.values()) if isinstance(x, tf.data.Dataset)]
            is_unseen = self._plan.spans_tasks or any(map(_eager.reads_resources, datasets))
            with nullcontext() if is_unseen else keep_on_devices():
                return method(*args, **kwargs)

        return run


def distribute(model: Any, plan: Plan) -> Steps:
    if not isinstance(model, keras.Model) or keras.backend.backend() != "tensorflow":
        raise TypeError(f"expected a Keras model on the TensorFlow back end, but got {model!r}")
    if (
        model.distribute_strategy is not tf.distribute.get_strategy()
        or tf.distribute.has_strategy()
    ):
        raise ValueError("the model was made under a tf.distribute strategy; make it without one")
    if model.built and plan.layouts:
        plan.layouts.require_matches([variable.path for variable in model.variables])
    steps = Steps(model, plan)
    # Not through Keras's setattr, which would track them for saving.
    own = vars(model)
    for kind in "train", "test", "predict":
        own[f"make_{kind}_function"] = lambda force=False, kind=kind: steps._make(kind, force)
        own[f"{kind}_function"] = None
    for name in "fit", "evaluate":
        own[name] = steps._keeping_variables(getattr(type(model), name).__get__(model))
    return steps
