"""Programs of one TensorFlow op with unranked results, for tests against NumPy."""

import numpy as np
import pytest
from pdtest import check, element_type, error, run, tensor, type_of


class Const:
    def __init__(self, value):
        self.value = np.int32(value)


class Listed(np.ndarray):
    """An input that lists sizes. Its length gives a rank, so it is never dynamic."""


def sizes(values, dynamic):
    return np.int32(values).view(Listed) if dynamic else Const(values)


def build(name, operands, results, attributes, dynamic):
    arguments, inputs, ops, types = [], [], [], []
    for k, operand in enumerate(operands):
        if isinstance(operand, Const):
            t = type_of(operand.value)
            value = operand.value.tolist() if operand.value.size else ""
            ops.append(f'%v{k} = "tf.Const"() <{{value = dense<{value}> : {t}}}> : () -> {t}')
        else:
            hides = dynamic and not isinstance(operand, Listed)
            t = tensor("?" * operand.ndim if hides else operand.shape, element_type(operand.dtype))
            arguments.append(f"%v{k}: {t}")
            inputs.append(operand)
        types.append(t)
    results = [tensor("*", element_type(dtype)) for dtype in results]
    names = ", ".join(f"%v{k}" for k in range(len(operands)))
    returned = ", ".join(f"%r#{k}" for k in range(len(results)))
    results, constants = ", ".join(results), "\n".join(ops)
    source = f"""func.func @main({", ".join(arguments)}) -> ({results}) {{
      {constants}
      %r:{results.count("tensor")} = "tf.{name}"({names}) <{{{attributes}}}>
          : ({", ".join(types)}) -> ({results})
      return {returned} : {results}
    }}"""
    return source, *inputs


def expect(name, operands, expected, attributes="", dynamic=False, tolerance=1e-5):
    expected = expected if isinstance(expected, list) else [expected]
    dtypes = [np.asarray(value).dtype for value in expected]
    program = build(name, operands, dtypes, attributes, dynamic)
    check(run(*program, declared_types=dynamic), expected, tolerance)


def reject(name, operands, results, attributes=""):
    """The message for an op that must fail."""
    return error(*build(name, operands, results, attributes, False))


both = pytest.mark.parametrize("dynamic", [False, True])
