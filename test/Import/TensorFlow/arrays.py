# RUN: %pytest %s
"""The TensorFlow ops that make, rearrange, index and search arrays."""

import numpy as np
import pytest
from pdtest import random
from tftest import Const, both, expect, reject, sizes

X = random(3, 4, 5)
F, I = np.float32, np.int32  # noqa: E741


@both
def test_generation(dynamic):
    expect("Fill", [sizes([2, 3], dynamic), F(7)], np.full((2, 3), 7, F), "", dynamic)
    expect("Range", [sizes(9, dynamic), Const(-2), Const(-4)], I([9, 5, 1]), "", dynamic)
    expect("Range", [F(0), F(1), F(0.3)], F([0, 0.3, 0.6, 0.9]), "", dynamic)
    operands = [I([2, -1, 0]), sizes(3, dynamic), F(5), F(1)]
    expect("OneHot", operands, F([[1, 1, 5], [1, 1, 1], [5, 1, 1]]), "axis = 0", dynamic)


def test_shape_arithmetic():
    expect("ShapeN", [X, X[0]], [I([3, 4, 5]), I([4, 5])])
    expect("EnsureShape", [X], X, "shape = #tf_type.shape<3x?x5>", dynamic=True)
    expect("BroadcastArgs", [I([3, 1]), I([2, 1, 4])], I([2, 3, 4]))
    expect("BroadcastGradientArgs", [Const([3, 1]), Const([2, 1, 4])], [I([0, 2]), I([1])])
    expect("BroadcastGradientArgs", [Const([3, 1]), Const([3, 1])], [I([]), I([])])
    expect("ConcatOffset", [Const(1), I([2, 3]), I([2, 4])], [I([0, 0]), I([0, 3])])


@both
def test_padding(dynamic):
    widths = [[1, 2], [0, 0], [4, 1]]
    operands = [X, sizes(widths, dynamic)]
    expect("Pad", operands, np.pad(X, widths), "", dynamic)
    expect("PadV2", [*operands, F(3)], np.pad(X, widths, constant_values=3), "", dynamic)
    for mode in ["reflect", "symmetric"]:
        attributes = f'mode = "{mode.upper()}"'
        expect("MirrorPad", operands, np.pad(X, widths, mode), attributes, dynamic)
        origins = np.pad(np.arange(X.size).reshape(X.shape), widths, mode)
        grad = random(*origins.shape)
        folded = F(np.bincount(origins.ravel(), grad.ravel())).reshape(X.shape)
        expect("MirrorPadGrad", [grad, operands[1]], folded, attributes, dynamic)


@both
def test_rearranging(dynamic):
    row = X[:, :1]
    expect("Tile", [row, sizes([2, 3, 1], dynamic)], np.tile(row, [2, 3, 1]), "", dynamic)
    shape = (2, 3, 4, 5)
    expect("BroadcastTo", [row, sizes(shape, dynamic)], np.broadcast_to(row, shape), "", dynamic)
    expect("ReverseV2", [X, Const([-1, 0])], X[::-1, :, ::-1], "", dynamic)
    expect(
        "Roll",
        [X, sizes([-7, 1], dynamic), Const([2, 0])],
        np.roll(X, (-7, 1), (2, 0)),
        "",
        dynamic,
    )
    operands = [I([[1, 2, 3], [4, 5, 6]]), I([2, 3])]
    expect("ReverseSequence", operands, I([[2, 1, 3], [6, 5, 4]]), "seq_dim = 1", dynamic)
    expect("ConcatV2", [X, X[:0], Const(0)], X, "", dynamic)


@both
def test_slices(dynamic):
    operands = [X, sizes([1, 0, 2], dynamic), sizes([-1, 2, 3], dynamic)]
    expect("Slice", operands, X[1:, :2, 2:], "", dynamic)
    expect("Split", [Const(1), X], np.split(X, 2, 1), "", dynamic)
    operands = [X, sizes([1, -1, 0], dynamic), Const(-1)]
    expect("SplitV", operands, np.split(X, [1, 5], 2), "", dynamic)
    expect("Unpack", [X], list(X.transpose(1, 0, 2)), "axis = 1", dynamic)


def test_diagonals():
    expect("MatrixBandPart", [X, I(1), I(-1)], np.triu(X, -1))
    matrix, band = I([[1, 2, 3], [4, 5, 6]]), Const([-1, 1])
    packed = I([[2, 6], [1, 5], [4, 9]])
    expect("MatrixDiagPartV3", [matrix, band, I(9)], packed)
    expect(
        "MatrixDiagPartV3",
        [matrix, band, I(9)],
        I([[2, 6], [1, 5], [9, 4]]),
        'align = "LEFT_RIGHT"',
    )
    expect("MatrixSetDiagV3", [-matrix, packed, band], I([[1, 2, -3], [4, 5, 6]]))
    expect("MatrixDiagV3", [matrix[0], Const(1), Const(-1), Const(-1), I(0)], np.diag(matrix[0], 1))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_gathers_and_scatters(count):
    at = I([[2, 1, 4], [0, 3, 0], [2, 1, 4]])[:, :count]
    key = tuple(at.T)
    expect("GatherNd", [X, at], X[key])
    updates = random(*X[key].shape, seed=1)
    for name, ufunc in [("Add", np.add), ("Sub", np.subtract), ("Max", np.maximum)]:
        expected = X.copy()
        ufunc.at(expected, key, updates)
        expect(f"TensorScatter{name}", [X, at, updates], expected)
    expected = X.copy()
    expected[key] = updates
    expect("TensorScatterUpdate", [X, at, updates], expected)


def test_bad_indices_may_be_ignored():
    at, policy = I([[0, 2], [1, 1], [-1, 3]]), 'bad_indices_policy = "IGNORE"'
    expect("GatherNd", [I([[1, 2], [3, 4]]), at], I([0, 4, 0]), policy)
    expect("ScatterNd", [at, I([5, 6, 7]), Const([2, 2])], I([[0, 0], [0, 6]]), policy)


@both
@pytest.mark.parametrize("kind, sign", [("Max", 1), ("Min", -1)])
def test_extremes_of_infinities_and_nans(kind, sign, dynamic):
    inf, nan, least = np.inf, np.nan, np.finfo(F).min
    data, ids = sign * F([-inf, -inf, 1, nan, 2]), I([0, 0, 2, 2, 3])
    expect(f"Segment{kind}", [data, ids], sign * F([-inf, 0, nan, 2]), "", dynamic)
    operands = [data, ids, Const(4)]
    expect(f"UnsortedSegment{kind}", operands, sign * F([least, least, nan, 2]), "", dynamic)
    operands = [sign * F([1, nan, 1, -inf]), I([[0], [1], [2], [2], [3]])]
    operands.append(sign * F([nan, 2, nan, 5, nan]))
    expect(f"TensorScatter{kind}", operands, sign * F([1, nan, 5, -inf]))


@both
@pytest.mark.parametrize("count", [0, 1])
def test_few_sorted_segments(count, dynamic):
    expect("SegmentSum", [F([7])[:count], I([0])[:count]], F([7])[:count], "", dynamic)


@both
def test_segments_and_counts(dynamic):
    ids, data, count = I([2, -1, 0, 2]), I([1, 2, 3, 4]), sizes(3, dynamic)
    expect("UnsortedSegmentSum", [data, ids, count], I([3, 0, 5]), "", dynamic)
    expect("UnsortedSegmentMax", [data, ids, count], I([3, -(2**31), 4]), "", dynamic)
    operands = [sizes([0, 1, 2], dynamic), sizes(1, dynamic), data[:3], I(9)]
    expect("DynamicStitch", operands, I([1, 9, 3]), "", dynamic)
    expect("InvertPermutation", [I([2, 0, 1])], I([1, 2, 0]), "", dynamic)
    expect("Bincount", [I([2, 0, 2, 7]), count, data], I([2, 0, 4]), "", dynamic)
    operands = [I([[2, 2], [0, 1]]), count, Const([])]
    expect("DenseBincount", operands, I([[0, 0, 2], [1, 1, 0]]), "", dynamic)


@both
def test_searches(dynamic):
    x = F([[1, 7, 7, 0], [np.nan, 2, 5, 2]])
    expect("ArgMax", [x, Const(1)], np.int64([1, 2]), "", dynamic)
    expect("ArgMin", [x, Const(-1)], I([3, 1]), "", dynamic)
    expect("TopKV2", [x[0], sizes(3, dynamic)], [F([7, 7, 1]), I([1, 2, 0])], "", dynamic)
    expect("InTopKV2", [x, I([2, 2]), I(1)], np.array([True, False]), "", dynamic)
    expect("Bucketize", [x[0]], I([1, 3, 3, 0]), "boundaries = [1.0, 2.0, 7.0]", dynamic)
    operands = [F([[1, 2, 7]]), x[:1]]
    expect("LowerBound", operands, I([[0, 2, 2, 0]]), "", dynamic)
    expect("UpperBound", operands, I([[1, 3, 3, 0]]), "", dynamic)


@pytest.mark.parametrize(
    ("name", "operands", "message"),
    [
        ("Fill", [Const([-1]), F(0)], "has the negative size -1"),
        ("Fill", [I([-1]), F(0)], "has the negative size -1"),
        ("Fill", [Const([2**30] * 3), F(0)], "too many elements"),
        ("Range", [F(0), F(1), F(0)], "needs a delta"),
        ("Tile", [X, Const([1])], "must have 3 entries"),
        ("BroadcastTo", [X, Const([3, 2, 5])], "size 4 to 2"),
        ("Pad", [X[0, 0], I([[-1, 0]])], "cannot pad by -1 and 0"),
        ("MirrorPad", [X[0, 0], I([[1, 0]])], "needs the attribute 'mode'"),
        ("CollectiveReduceV2", [X, *[Const(1)] * 3], "needs the attribute 'merge_op'"),
        (
            "ImageProjectiveTransformV2",
            [X[None], np.zeros((1, 8), F), Const([2, 2])],
            "needs the attribute 'interpolation'",
        ),
        ("Slice", [X[0, 0], I([3]), Const([3])], "cannot take 3 elements at 3"),
        ("SplitV", [X, Const([2]), Const(0)], "pieces of 2 elements in all"),
        ("GatherNd", [X, I([[2, 4]])], "index 4 is not in [0, 4)"),
        ("GatherNd", [X, I([0, 0, 0, 0])], "coordinates, at most 3"),
        ("ScatterNd", [I([[-1]]), F([1]), Const([3])], "index -1 is not in [0, 3)"),
        ("TensorScatterAdd", [X, I([[0]]), X], "needs 'tensor<1x4x5xf32>'"),
        ("UnsortedSegmentSum", [X, I([0, 1, 2]), Const(2)], "segment 2 is not in [0, 2)"),
        ("SegmentSum", [X, I([0, 1, 0])], "must be sorted, but 0 follows 1"),
        ("SegmentMax", [X, Const([1, 0, 2])], "must be sorted, but 0 follows 1"),
        ("SegmentProd", [X, np.int64([2, 2, 1])], "must be sorted, but 1 follows 2"),
        ("SegmentMean", [X, I([-1, 0, 1])], "segment -1 is negative"),
        ("SegmentMin", [X, Const([-2, -2, -2])], "segment -2 is negative"),
        ("SegmentSum", [X, I([0, 1])], "needs 'tensor<2x4x5xf32>'"),
        ("MatrixDiagPartV3", [X, Const(5), F(0)], "has no diagonals 5 to 5"),
    ],
)
def test_errors(name, operands, message):
    assert message in reject(name, operands, [F])


def test_errors_with_attributes():
    operands = [X[0, 0], I([[5, 0]])]
    assert "cannot mirror 5 elements" in reject("MirrorPad", operands, [F], 'mode = "REFLECT"')
    assert "axis" in reject("Pack", [X, X], [F], "axis = true")
    assert "255" in reject("Pack", [X, X], [F], "axis = 255 : ui8")
    operands = [X, *[Const(1)] * 3]
    message = reject("CollectiveReduceV2", operands, [F], 'merge_op = "Add"')
    assert "needs the attribute 'final_op'" in message
