# RUN: %pytest %s
"""Single TensorFlow ops with unranked results, against NumPy."""

import numpy as np
import pytest
from pdtest import check, element_type, error, random, run, tensor, type_of


class Const:
    def __init__(self, value):
        self.value = np.int32(value)


def build(name, operands, results, attributes, dynamic):
    arguments, inputs, ops, types = [], [], [], []
    for k, operand in enumerate(operands):
        if isinstance(operand, Const):
            t = type_of(operand.value)
            value = operand.value.tolist() if operand.value.size else ""
            ops.append(f'%v{k} = "tf.Const"() <{{value = dense<{value}> : {t}}}> : () -> {t}')
        else:
            t = tensor(
                "?" * operand.ndim if dynamic else operand.shape, element_type(operand.dtype)
            )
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


both = pytest.mark.parametrize("dynamic", [False, True])
X, Y = random(3, 1, 9), random(4, 9, seed=1)
SIGMOID = 1 / (1 + np.exp(-Y))
UNARY = {
    "Abs": np.abs(Y),
    "Cos": np.cos(Y),
    "Exp": np.exp(Y),
    "Neg": -Y,
    "Relu": np.maximum(Y, 0),
    "Sigmoid": SIGMOID,
    "Sin": np.sin(Y),
    "Square": Y * Y,
    "StopGradient": Y,
    "Tanh": np.tanh(Y),
    "Softmax": np.exp(Y) / np.exp(Y).sum(1, keepdims=True),
    "LogSoftmax": Y - np.log(np.exp(Y).sum(1, keepdims=True)),
    "BiasAddGrad": Y.sum(0),
    "Shape": np.int64([4, 9]),
    "Size": np.int32(36),
    "Rank": np.int32(2),
    "Where": np.argwhere(Y),
}
BINARY = {
    "AddV2": X + Y,
    "Sub": X - Y,
    "Mul": X * Y,
    "RealDiv": X / Y,
    "FloorDiv": np.floor(X / Y),
    "FloorMod": X % Y,
    "Maximum": np.maximum(X, Y),
    "Minimum": np.minimum(X, Y),
    "SquaredDifference": (X - Y) ** 2,
    "Less": X < Y,
    "LessEqual": X <= Y,
    "Greater": X > Y,
    "GreaterEqual": X >= Y,
    "Equal": X == Y,
    "NotEqual": X != Y,
}


@pytest.mark.parametrize("name", UNARY)
def test_unary(name):
    expect(name, [Y], UNARY[name])


@pytest.mark.parametrize("name", BINARY)
def test_binary(name):
    expect(name, [X, Y], BINARY[name])


def test_other_elementwise_ops():
    positive, mask, other = np.abs(Y), Y > 0, Y < 1
    expect("Log", [positive], np.log(positive))
    expect("Sqrt", [positive], np.sqrt(positive))
    expect("Rsqrt", [positive], 1 / np.sqrt(positive))
    expect("Erf", [np.float32([0, 1])], np.float32([0, 0.8427008]))
    expect("Pow", [positive, Y], positive**Y)
    expect("DivNoNan", [Y, Y * mask], mask.astype(np.float32))
    expect("SigmoidGrad", [SIGMOID, Y], Y * SIGMOID * (1 - SIGMOID))
    expect("AddN", [Y, positive, Y], 2 * Y + positive)
    expect("SelectV2", [mask, X, Y], np.where(mask, X, Y))
    expect("LogicalAnd", [mask, other], mask & other)
    expect("LogicalOr", [mask, ~other], mask | ~other)
    expect("LogicalNot", [mask], ~mask)


def test_a_dynamic_dimension_may_broadcast():
    expect("Sub", [X, Y], X - Y, dynamic=True)
    program = build("Sub", [Y, Y[:2]], [np.float32], "", dynamic=True)
    assert "cannot broadcast a dimension of size 2 to 4" in error(*program, declared_types=True)


def test_integers():
    x, y = np.int32([7, -7, 7, -7, 6]), np.int32([2, 2, -2, -2, -3])
    expect("FloorDiv", [x, y], x // y)
    expect("FloorMod", [x, y], x % y)
    expect("Div", [x, y], np.int32([3, -3, -3, 3, -2]))
    big, small = np.uint8([200, 3]), np.uint8([7, 130])
    expect("Maximum", [big, small], np.uint8([200, 130]))
    expect("FloorDiv", [big, small], big // small)
    expect("Mean", [np.int8([100, 100, 101]), Const(0)], np.int8(100))


def test_casts():
    expect("Cast", [np.uint8([200])], np.float32([200]))
    expect("Cast", [np.int8([-56])], np.uint16([65480]))
    expect("Cast", [np.float32([-1.9, 2.9, np.nan, 1e10])], np.int32([-1, 2, -(2**31), -(2**31)]))
    expect("Cast", [np.float64([1e19, 3])], np.uint64([10**19, 3]))
    expect("Cast", [np.float32([0, np.nan, -2])], np.array([False, True, True]))
    expect("Cast", [np.array([True, False])], np.float16([1, 0]))


@both
@pytest.mark.parametrize("name", ["Sum", "Mean", "Prod", "Max", "Min", "Any", "All"])
def test_reductions(name, dynamic):
    x = random(3, 4, 5) > -0.7 if name in ("Any", "All") else random(3, 4, 5)
    expected = getattr(np, name.lower())(x, (0, 2), keepdims=True)
    expect(name, [x, Const([-1, 0])], expected, "keep_dims = true", dynamic)


def test_f16_sums_do_not_stall():
    expect("Sum", [np.ones(4000, np.float16).reshape(-1, 1), Const(0)], np.float16([4000]))


@both
def test_layers(dynamic):
    image, labels = random(2, 4, 9), np.abs(Y) / np.abs(Y).sum(1, keepdims=True)
    expect("MatMul", [Y, Y], Y.T @ Y, "transpose_a = true", dynamic)
    expect("BiasAdd", [image, Y[:, 0]], image + Y[:, :1], 'data_format = "NCHW"', dynamic)
    expected = [-(labels * UNARY["LogSoftmax"]).sum(1), UNARY["Softmax"] - labels]
    expect("SoftmaxCrossEntropyWithLogits", [Y, labels], expected, "", dynamic)


@both
def test_shapes(dynamic):
    expect("Reshape", [Y, Const([2, -1, 3])], Y.reshape(2, -1, 3), "", dynamic)
    expect("Reshape", [Y[:1, :1], Const([])], Y[0, 0], "", dynamic)
    expect("ExpandDims", [Y, Const(-1)], Y[..., None], "", dynamic)
    expect("Squeeze", [X], X[:, 0], "squeeze_dims = [-2]", dynamic)
    expect("Transpose", [X, Const([2, 0, 1])], X.transpose(2, 0, 1), "", dynamic)
    expect("ConcatV2", [Y, Y[:1], Const(0)], np.vstack([Y, Y[:1]]), "", dynamic)
    expect("Pack", [Y, -Y], np.stack([Y, -Y], 1), "axis = 1", dynamic)


@both
@pytest.mark.parametrize(
    "key",
    [np.s_[1:, ::2], np.s_[::-1, -2], np.s_[..., None, 7:1:-3], np.s_[3:1, :], np.s_[-9:99, 0]],
    ids=str,
)
def test_strided_slice(key, dynamic):
    def mask(test):
        return sum(bool(test(entry)) << bit for bit, entry in enumerate(key))

    ranges = [e if isinstance(e, slice) else slice(e if type(e) is int else 0, 0) for e in key]
    bounds = [[r.start or 0, r.stop or 0, r.step or 1] for r in ranges]
    masks = {
        "begin": mask(lambda e: isinstance(e, slice) and e.start is None),
        "end": mask(lambda e: isinstance(e, slice) and e.stop is None),
        "ellipsis": mask(lambda e: e is ...),
        "new_axis": mask(lambda e: e is None),
        "shrink_axis": mask(lambda e: type(e) is int),
    }
    attributes = ", ".join(f"{name}_mask = {bits}" for name, bits in masks.items())
    expect("StridedSlice", [Y, *map(Const, np.transpose(bounds))], Y[key], attributes, dynamic)


def test_indices_out_of_range_are_errors():
    at = np.int32([0, 1, 2, 3, 2, 1, 9, -1, 0, 0])
    program = build("GatherV2", [Y, at, Const(0)], [np.float32], "", False)
    assert error(*program).endswith("error: tf.GatherV2: index 9 is not in [0, 4)")
    name = "SparseSoftmaxCrossEntropyWithLogits"
    program = build(name, [Y, at[-4:]], [np.float32] * 2, "", False)
    assert error(*program).endswith(f"error: tf.{name}: label 9 is not in [0, 9)")
