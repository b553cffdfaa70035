"""Exports a function with TensorFlow, runs it with both, and compares."""

import numpy as np
import tensorflow as tf
from pdtest import run


def compare(function, *inputs, tolerance=2e-4):
    concrete = tf.function(function, autograph=False).get_concrete_function(*inputs)
    source = tf.mlir.experimental.convert_function(concrete)
    variables = {id(variable.handle): variable for variable in concrete.variables}
    captured = [variables.get(id(value), value) for value in concrete.captured_inputs]
    outputs = run(source, *inputs, *(np.asarray(value.numpy()) for value in captured))

    expected = tf.nest.flatten(concrete(*inputs), expand_composites=True)
    pairs = list(zip(outputs, [value for value in expected if value is not None], strict=True))
    # The counters of stateful random ops follow the captured values.
    written = enumerate(captured, len(inputs))
    pairs += [(outputs.variables[k], v) for k, v in written if id(v) in map(id, variables.values())]
    assert pairs
    for actual, value in pairs:
        wanted = np.asarray(value.numpy())
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "fc":
            np.testing.assert_allclose(actual, wanted, tolerance, tolerance)
        else:
            np.testing.assert_array_equal(actual, wanted)


def with_gradients(function, weights=()):
    """Also returns the gradients of a lopsided sum of the results."""

    def differentiated(*inputs):
        sources = [x for x in inputs if x.dtype.is_floating]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            results = tf.nest.flatten(function(*inputs))
            terms = [tf.reduce_sum(tf.sin(y)) for y in results if y.dtype.is_floating]
        sources += [weight.value for weight in weights]
        gradients = tape.gradient(terms, sources) if terms and sources else []
        return results + [tf.convert_to_tensor(g) for g in gradients if g is not None]

    return differentiated


def compare_layer(layer, call, *inputs, **options):
    call(*map(tf.constant, inputs))
    compare(with_gradients(call, layer.trainable_weights), *inputs, **options)
