# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Traces TensorFlow's functions, Keras's models and SavedModels."""

from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from pdev import _dtypes, _nest
from pdev._names import drop_counters
from pdev._program import Arguments, Program
from pdev._tensor import is_array

try:
    import tensorflow as tf
except ImportError as error:
    raise ImportError("tracing needs TensorFlow: pip install tensorflow") from error


def as_variable(value: Any) -> Any:
    """The `tf.Variable` that a value is, or that a variable of Keras holds; else None."""
    if type(value).__module__.startswith("keras.") and hasattr(value, "assign"):
        value = value.value
    return value if isinstance(value, tf.Variable) else None


def use_variable(value: Any) -> Any:
    variable = as_variable(value.deref() if hasattr(value, "deref") else value)
    if variable is None:
        raise TypeError(f"expected a variable of TensorFlow or Keras, but got {value!r}")
    return variable


def _find_captured(concrete: Any) -> list[Any]:
    variables = {id(variable.handle): as_variable(variable) for variable in concrete.variables}
    captured = []
    for value in concrete.captured_inputs:
        if value.dtype in (tf.resource, tf.variant, tf.string) and id(value) not in variables:
            raise TypeError(
                f"the function captures a {value.dtype.name} that is no variable; lookup tables, "
                "datasets and strings are out of scope"
            )
        captured.append(variables.get(id(value), value))
    return captured


class Tracer:
    """Follows `tf.function`: arrays are inputs, and each other value gets a trace of its own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._is_traced = hasattr(function, "get_concrete_function") or isinstance(
            function, tf.types.experimental.ConcreteFunction
        )

    def flatten(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], _nest.Structure]:
        return _nest.flatten((args, kwargs))

    def is_input(self, leaf: Any) -> bool:
        return is_array(leaf) and not isinstance(leaf, type) and as_variable(leaf) is None

    def get_program(self, arguments: Arguments) -> Program:
        structure: _nest.Structure = None
        is_present: list[bool] = []
        # A `tf.function` keeps every graph that it has traced, so this one is not kept.
        function = self._function if self._is_traced else tf.function(self._function)

        def call(*inputs: Any) -> list[Any]:
            nonlocal structure, is_present
            leaves = list(arguments.leaves)
            for position, value in zip(arguments.handles, inputs, strict=True):
                leaves[position] = value
            args, kwargs = _nest.unflatten(arguments.structure, leaves)
            results, structure = _nest.flatten(function(*args, **kwargs))
            is_present = [x is not None for x in results]
            return [tf.convert_to_tensor(x) for x in compress(results, is_present)]

        def build_result(results: Sequence[Any]) -> Any:
            if not all(is_present):
                remaining = iter(results)
                results = [next(remaining) if present else None for present in is_present]
            return results[0] if structure is None else _nest.unflatten(structure, results)

        specs = [
            tf.TensorSpec(handle.shape, _dtypes.NAMES[handle.element_type])
            for handle in arguments.handles.values()
        ]
        concrete = tf.function(call, autograph=False).get_concrete_function(*specs)
        text = tf.mlir.experimental.convert_function(concrete, show_debug_info=True)
        text = drop_counters(text, tf.compat.as_str(concrete.name))
        return Program("", text.encode(), _find_captured(concrete), build_result)


def load_saved_model(
    folder: Path, name: str | None, loaded: dict[tuple[Path, int], Any]
) -> Callable[..., Any]:
    """A signature, which takes its inputs by name or in the order of their names."""
    graph = next(folder.glob("saved_model.pb*"), None)
    if graph is None:
        raise FileNotFoundError(f"'{folder}' is no SavedModel: it has no saved_model.pb")
    key = graph.resolve(), graph.stat().st_mtime_ns
    if key not in loaded:
        loaded[key] = tf.saved_model.load(str(folder))
    model = loaded[key]
    signatures = model.signatures
    if name is None and len(signatures) == 1:
        (name,) = signatures
    signature = signatures.get(name or "serving_default")
    function = signature or (getattr(model, name, None) if name else model)
    if not callable(function):
        choices = ", ".join(signatures) or "none"
        raise ValueError(f"choose a function of '{folder}' by name; its signatures are: {choices}")
    names = sorted(signature.structured_input_signature[1]) if signature else []

    def call(*args: Any, **kwargs: Any) -> Any:
        if not signature:
            return function(*args, **kwargs)
        if len(args) > len(names):
            raise TypeError(f"the signature takes {names}, but got {len(args)} arguments")
        return function(**dict(zip(names, args, strict=False)), **kwargs)

    traced: Callable[..., Any] = tf.function(call, autograph=False)
    return traced
