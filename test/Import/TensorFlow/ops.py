# RUN: %pytest %s
"""Single TensorFlow ops with unranked results, against NumPy."""

import numpy as np
import pytest
from pdtest import error, random
from tftest import Const, both, build, expect, reject, sizes

X, Y = random(3, 1, 9), random(4, 9, seed=1)
SIGMOID = 1 / (1 + np.exp(-Y))
UNARY = {
    "Abs": np.abs(Y),
    "Asinh": np.arcsinh(Y),
    "Atan": np.arctan(Y),
    "Ceil": np.ceil(Y),
    "Cosh": np.cosh(Y),
    "Elu": np.where(Y < 0, np.expm1(Y), Y),
    "Expm1": np.expm1(Y),
    "Floor": np.floor(Y),
    "L2Loss": (Y * Y).sum() / np.float32(2),
    "LeakyRelu": np.maximum(Y, 0.2 * Y),
    "OnesLike": np.ones_like(Y),
    "Reciprocal": 1 / Y,
    "Selu": np.where(Y < 0, 1.7580993 * np.expm1(Y), 1.050701 * Y),
    "Sign": np.sign(Y),
    "Sinh": np.sinh(Y),
    "Softplus": np.log1p(np.exp(Y)),
    "Softsign": Y / (1 + np.abs(Y)),
    "Tan": np.tan(Y),
    "ZerosLike": np.zeros_like(Y),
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
    "Atan2": np.arctan2(X, Y),
    "TruncateDiv": np.trunc(X / Y),
    "TruncateMod": np.fmod(X, Y),
    "EluGrad": X * np.where(Y < 0, Y + 1, 1),
    "Relu6Grad": X * (Y > 0),
    "SoftplusGrad": X * SIGMOID,
    "SoftsignGrad": X / (1 + np.abs(Y)) ** 2,
    "ReciprocalGrad": -Y * X * X,
    "RsqrtGrad": -0.5 * Y * X**3,
    "SqrtGrad": 0.5 * Y / X,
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


def test_special_values():
    x = np.float32([0, -2.5, 3.5, 200, np.inf, -np.inf, np.nan])
    expect("IsNan", [x], np.isnan(x))
    expect("IsInf", [x], np.isinf(x))
    expect("IsFinite", [x], np.isfinite(x))
    expect("Round", [x], np.rint(x))
    expect("Sign", [x], np.sign(x))
    expect("Relu6", [x], np.clip(x, 0, 6))
    expect("Softplus", [x[3:6]], np.float32([200, np.inf, 0]))
    for name in ["Xlogy", "Xlog1py", "Xdivy"]:
        expect(name, [x[:1], x], np.zeros_like(x))
    expect("MulNoNan", [x, x[:1]], np.zeros_like(x))
    expect("CheckNumerics", [Y], Y, 'message = "{}"')
    for bad, kind in [(x[:5], "Inf"), (x[6:], "NaN")]:
        message = reject("CheckNumerics", [bad], [np.float32], 'message = "loss"')
        assert message.endswith(f"loss : Tensor had {kind} values")


def test_bits():
    x, y = np.int8([-128, -3, 5, 77]), np.int8([1, 9, -2, 3])
    expect("BitwiseXor", [x, y], x ^ y)
    expect("Invert", [x], ~x)
    expect("LeftShift", [x, y], x << np.clip(y, 0, 7))
    expect("RightShift", [x, y], x >> np.clip(y, 0, 7))
    expect("RightShift", [x.view(np.uint8), np.uint8(2)], x.view(np.uint8) >> 2)
    expect("Pow", [x, np.abs(y)], x ** np.abs(y))
    assert "negative integer powers" in reject("Pow", [x, y], [np.int8])
    parts = Y.view(np.uint8).reshape(4, 9, 4)
    expect("Bitcast", [Y], Y.view(np.int32))
    expect("Bitcast", [Y], parts)
    expect("Bitcast", [parts], Y, tolerance=0)


def test_select_picks_rows():
    rows = Y[:, 0] > 0.3
    expect("Select", [rows, Y, -Y], np.where(rows[:, None], Y, -Y))
    assert "needs 'tensor<4xi1>'" in reject("Select", [Y[0] > 0, Y, Y], [np.float32])


@both
def test_scans(dynamic):
    expect("Cumsum", [Y, Const(0)], Y.cumsum(0) - Y, "exclusive = true", dynamic)
    expect("Cumprod", [Y, Const(-1)], Y[:, ::-1].cumprod(1)[:, ::-1], "reverse = true", dynamic)


@both
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("abc,cde->abde", [(2, 3, 4), (4, 5, 6)]),
        ("...ij,...kj->...ki", [(2, 1, 3, 4), (5, 2, 4)]),
        ("iij,k->j", [(3, 3, 2), (4,)]),
        ("i,j->ji", [(3,), (4,)]),
        ("a...b->b...", [(2, 3, 4)]),
    ],
    ids=str,
)
def test_einsum(equation, shapes, dynamic):
    operands = [random(*shape) for shape in shapes]
    expect("Einsum", operands, np.einsum(equation, *operands), f'equation = "{equation}"', dynamic)


def test_other_contractions():
    expect("Einsum", [Y[0]], np.diag(Y[0]), 'equation = "i->ii"')
    expect("BatchMatMulV2", [X, Y], X @ Y.T, "adj_y = true")
    small = np.int8([[[100, -100]]])
    expect("BatchMatMulV3", [small, small], np.int32([[[20000]]]), "adj_y = true")


@pytest.mark.parametrize("equation", ["ab", "a->a", "abc->a", "ab->c", "a.b->a", "...->", "aa->a"])
def test_malformed_equations(equation):
    assert "tf.Einsum" in reject("Einsum", [Y], [np.float32], f'equation = "{equation}"')


def test_casts():
    expect("Cast", [np.uint8([200])], np.float32([200]))
    expect("Cast", [np.int8([-56])], np.uint16([65480]))
    expect("Cast", [np.float32([-1.9, 2.9, np.nan, 1e10])], np.int32([-1, 2, -(2**31), -(2**31)]))
    expect("Cast", [np.float64([1e19, 3])], np.uint64([10**19, 3]))
    expect("Cast", [np.float32([0, np.nan, -2])], np.array([False, True, True]))
    expect("Cast", [np.array([True, False])], np.float16([1, 0]))


@pytest.mark.parametrize("source", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("target", [np.uint8, np.int8, np.uint16, np.int16])
def test_casts_to_narrow_integers_saturate(source, target):
    # Both vectors and their remainder.
    x = np.tile(source([256, -1.5, 127.5, -128.5, 255.5, -4e4, 6e4, np.inf, -np.inf, np.nan]), 7)
    limits = np.iinfo(target)
    clamped = np.clip(np.float64(x), limits.min, limits.max)
    expect("Cast", [x], np.nan_to_num(clamped, nan=limits.min).astype(target))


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
    operands = [*map(Const, np.transpose(bounds))]
    expect("StridedSlice", [Y, *operands], Y[key], attributes, dynamic)
    grad = np.zeros_like(Y)
    grad[key] = Y[key]
    shape = sizes(Y.shape, dynamic)
    expect("StridedSliceGrad", [shape, *operands, Y[key]], grad, attributes, dynamic)


def test_indices_out_of_range_are_errors():
    at = np.int32([0, 1, 2, 3, 2, 1, 9, -1, 0, 0])
    program = build("GatherV2", [Y, at, Const(0)], [np.float32], "", False)
    assert error(*program).endswith("error: tf.GatherV2: index 9 is not in [0, 4)")
    name = "SparseSoftmaxCrossEntropyWithLogits"
    program = build(name, [Y, at[-4:]], [np.float32] * 2, "", False)
    assert error(*program).endswith(f"error: tf.{name}: label 9 is not in [0, 9)")
