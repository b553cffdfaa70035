# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Runs the steps of Keras's `fit`, `evaluate` and `predict` on a mesh."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pdev import _nest
from pdev._function import Function
from pdev._plan import Plan
from pdev._tensor import Tensor, tensor


def _is_string(value: Any) -> bool:
    return isinstance(value, tf.Tensor) and value.dtype == tf.string


def _drop_strings(nest: Any) -> Any:
    """Such as a column of names, which the model may not use."""
    if isinstance(nest, dict):
        return {key: _drop_strings(x) for key, x in nest.items() if not _is_string(x)}
    if type(nest) in (list, tuple):
        return type(nest)(map(_drop_strings, nest))
    return None if _is_string(nest) else nest


def _require_matches(model: Any, plan: Plan) -> None:
    for rules in plan.layouts, plan.pipeline:
        if model.built and rules:
            rules.require_matches([variable.path for variable in model.variables])


class Steps:
    """What `Mesh.distribute` gives: the sharded functions that Keras calls with each batch."""

    def __init__(self, model: Any, plan: Plan) -> None:
        """Not for users."""
        self._model, self._plan = model, plan
        self._functions: dict[str, Function] = {}
        #: Those that have been traced, which builds their variables.
        self._started: set[str] = set()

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
        if model.run_eagerly:
            raise ValueError("a distributed model's steps are compiled, so it cannot run_eagerly")
        function = self._functions[kind] = Function(getattr(model, f"{kind}_step"), self._plan)
        self._started.discard(kind)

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
        if any(isinstance(x, tf.RaggedTensor | tf.SparseTensor) for x in leaves):
            raise TypeError("the batch has a ragged or sparse tensor; make it dense")
        has_strings = any(map(_is_string, leaves))
        if has_strings:
            leaves, structure = _nest.flatten(_drop_strings(batch))
        leaves = [None if isinstance(x, tf.experimental.Optional) else x for x in leaves]
        if self._plan.spans_tasks:
            leaves = self._take_from_first_task(leaves)
        batch = _nest.unflatten(structure, leaves)
        if kind not in self._started:
            try:
                self._start(function, batch)
            except Exception as error:
                if has_strings:
                    error.add_note(
                        "pdev has left out the batch's strings. If the model needs "
                        "them, turn them into numbers in the tf.data pipeline."
                    )
                raise
            self._started.add(kind)
        results, structure = _nest.flatten(function(batch))
        return _nest.unflatten(structure, [None if x is None else self._read(x) for x in results])

    def _start(self, function: Function, batch: Any) -> None:
        captured = function._specialize((batch,), {})[0].captured
        _require_matches(self._model, self._plan)
        if self._plan.spans_tasks:
            # Each task has drawn its own first values.
            variables = [x for x in captured if isinstance(x, tf.Variable)]
            for variable, value in zip(
                variables, self._take_from_first_task(variables), strict=True
            ):
                variable.assign(value)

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


def distribute(model: Any, plan: Plan) -> Steps:
    if not isinstance(model, keras.Model) or keras.backend.backend() != "tensorflow":
        raise TypeError(f"expected a Keras model on the TensorFlow back end, but got {model!r}")
    if (
        model.distribute_strategy is not tf.distribute.get_strategy()
        or tf.distribute.has_strategy()
    ):
        raise ValueError("the model was made under a tf.distribute strategy; make it without one")
    _require_matches(model, plan)
    steps = Steps(model, plan)
    # Not through Keras's setattr, which would track them for saving.
    own = vars(model)
    for kind in "train", "test", "predict":
        own[f"make_{kind}_function"] = lambda force=False, kind=kind: steps._make(kind, force)
        own[f"{kind}_function"] = None
    return steps
