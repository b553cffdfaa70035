# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Traces TensorFlow's functions, Keras's models and SavedModels."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import compress
from pathlib import Path
from typing import Any

from pdev import _dtypes, _nest
from pdev._names import Names
from pdev._program import Arguments, Dimension, Program, get_parameters
from pdev._tensor import is_array

try:
    import tensorflow as tf
except ImportError as error:
    raise ImportError("tracing needs TensorFlow: pip install tensorflow") from error

from pdev._hidden_sizes import refusing_reads_of_unknown_sizes
from pdev._tables import export_table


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


def _find_captured(concrete: Any) -> list[tuple[str, Any]]:
    """With their names."""
    variables = {id(variable.handle): as_variable(variable) for variable in concrete.variables}
    captured = []
    for value in concrete.captured_inputs:
        if (variable := variables.get(id(value))) is not None:
            captured.append((variable.name.removesuffix(":0"), variable))
        elif value.dtype == tf.resource and (table := export_table(value)) is not None:
            captured.append(("a lookup table", table))
        elif value.dtype in (tf.resource, tf.variant, tf.string):
            raise TypeError(
                f"the function captures a {value.dtype.name} that is no variable and no table of "
                "numbers; datasets, strings and tf.summary are out of scope"
            )
        else:
            captured.append(("a captured tensor", value))
    return captured


def _unwrap(function: Any) -> Any:
    """The user's own code."""
    function = getattr(function, "python_function", None) or function
    return function.call if hasattr(function, "trainable_weights") else inspect.unwrap(function)


def _tie_sizes(
    inputs: dict[int, Any], groups: Sequence[Sequence[Dimension]], names: list[str]
) -> None:
    """Shows the compiler which sizes are equal, so that it need not allow for broadcasting."""
    for (first, first_axis), *others in groups:
        size = tf.shape(inputs[first])[first_axis]
        for position, axis in others:
            value = inputs[position]
            message = f"{names[position]} must be as long as {names[first]}"
            with tf.control_dependencies(
                [tf.raw_ops.Assert(condition=tf.shape(value)[axis] == size, data=[message])]
            ):
                sizes = [size if i == axis else -1 for i in range(len(value.shape))]
                inputs[position] = tf.slice(value, [0] * len(sizes), sizes)
            inputs[position].set_shape(value.shape)


class Tracer:
    """Follows `tf.function`: arrays are inputs, and each other value gets a trace of its own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        is_concrete = isinstance(function, tf.types.experimental.ConcreteFunction)
        self._is_traced = is_concrete or hasattr(function, "get_concrete_function")
        own = _unwrap(function)
        name = getattr(function, "__name__", None) or getattr(function, "name", None)
        self.title = name if isinstance(name, str) else type(function).__name__
        self.parameters: Sequence[str] = get_parameters(own)
        code = getattr(own, "__code__", None)
        self._line = (code.co_filename, code.co_firstlineno) if code else (self.title, 1)
        #: The specs of `(args, kwargs)`, if the function declares them.
        self._signature = getattr(function, "structured_input_signature", None)
        if (specs := getattr(function, "input_signature", None)) is not None:
            self._signature = specs, {}

    def flatten(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], _nest.Structure]:
        return _nest.flatten((args, kwargs))

    def is_input(self, leaf: Any) -> bool:
        return is_array(leaf) and not isinstance(leaf, type) and as_variable(leaf) is None

    def find_dynamic(self, arguments: Arguments) -> set[Dimension] | None:
        if self._signature is None:
            return None
        args, kwargs = _nest.unflatten(arguments.structure, range(len(arguments.leaves)))
        specs, named = self._signature
        named = {**dict(zip(self.parameters, specs, strict=False)), **named}
        dynamic: set[Dimension] = set()
        for nest, spec in [
            *zip(args, specs, strict=False),
            *((x, named.get(k)) for k, x in kwargs.items()),
        ]:
            positions, structure = _nest.flatten(nest)
            for position, leaf in zip(
                positions, _nest.flatten_like(structure, spec) or [], strict=False
            ):
                if isinstance(leaf, tf.TensorSpec) and position in arguments.handles:
                    rank = len(arguments.handles[position].shape or ())
                    sizes = [None] * rank if leaf.shape.rank is None else leaf.shape
                    dynamic |= {(position, axis) for axis, x in enumerate(sizes) if x is None}
        return dynamic

    def get_program(self, arguments: Arguments, has_aliases: bool = True) -> Program:
        leaf_names = arguments.get_names()
        structure: _nest.Structure = None
        is_present: list[bool] = []
        # A `tf.function` keeps every graph that it has traced, so this one is not kept.
        function = self._function if self._is_traced else tf.function(self._function)

        def call(*inputs: Any) -> list[Any]:
            nonlocal structure, is_present
            tensors = dict(zip(arguments.handles, inputs, strict=True))
            _tie_sizes(tensors, arguments.dynamic, leaf_names)
            leaves = [tensors.get(position, leaf) for position, leaf in enumerate(arguments.leaves)]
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
            tf.TensorSpec(arguments.get_shape(position), _dtypes.NAMES[handle.element_type])
            for position, handle in arguments.handles.items()
        ]
        is_our_choice = arguments.dynamic and self._signature is None
        with refusing_reads_of_unknown_sizes() if is_our_choice else nullcontext():
            concrete = tf.function(call, autograph=False).get_concrete_function(*specs)
        captured = _find_captured(concrete)
        titles = [leaf_names[x] for x in arguments.handles] + [name for name, _ in captured]
        names = Names(has_aliases)
        text = tf.mlir.experimental.convert_function(concrete, show_debug_info=True)
        text = names.rewrite(text, tf.compat.as_str(concrete.name), self.title, titles, self._line)
        return Program("", text.encode(), [x for _, x in captured], build_result, titles, names)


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

    traced: Any = tf.function(call, autograph=False)
    traced.__name__ = folder.name
    if signature:
        specs = signature.structured_input_signature[1]
        traced.structured_input_signature = [specs[name] for name in names], specs
    return traced  # type: ignore[no-any-return]
