# RUN: %pytest %s
"""Each rule, along the dimension that is hard for it. --strict forbids a fallback to gathering."""

import functools

import numpy as np
import pytest
from pdtest import error, generic, random, run, tensor
from shardtest import Variable, plan, split, trace

F, I = np.float32, np.int32  # noqa: E741
X = random(7, 10)
# Even, uneven, nested, and with empty pieces.
spreads = pytest.mark.parametrize(
    "mesh, axis", [("x=2", "x"), ("x=3", "x"), ("x=2,y=2", "x+y"), ("x=12", "x")]
)


@spreads
def test_indexing_maps(mesh, axis):
    a, b = random(7, 5), random(5, 6)
    for layouts, kinds in [
        ((f"{axis},_", "_,_"), []),
        (("_,_", f"_,{axis}"), []),
        ((f"_,{axis}",), ["all_reduce"]),
    ]:
        report = split(lambda tf, a, b: tf.MatMul(a, b), [a, b], plan(mesh, *layouts), a @ b)
        assert report.kinds == kinds


@spreads
@pytest.mark.parametrize("op", ["Sum", "Prod", "Max", "Min", "Mean"])
def test_reductions(op, mesh, axis):
    expected = getattr(np, op.lower())(X, 1)
    report = split(lambda tf, x: getattr(tf, op)(x, 1), [X], plan(mesh, f"_,{axis}"), expected)
    assert report.kinds == ["all_reduce"]


@spreads
def test_boolean_and_unsigned_reductions(mesh, axis):
    flags, big = X > -1, np.uint32(np.abs(X) * 1e9)

    def program(tf, flags, big):
        return [tf.All(flags, 1), tf.Any(flags, 1), tf.Max(big, 1), tf.Min(big, 1)]

    expected = [flags.all(1), flags.any(1), big.max(1), big.min(1)]
    split(program, [flags, big], plan(mesh, f"_,{axis}", f"_,{axis}"), expected)


@spreads
@pytest.mark.parametrize("shape", [(24,), (2, 2, 6), (4, 2, 3), (1, 4, 6, 1)])
def test_a_reshape_keeps_its_pieces(shape, mesh, axis):
    x = random(4, 6)
    flags = plan(mesh, f"{axis},_")
    report = split(lambda tf, x: tf.Reshape(x, shape), [x], flags, x.reshape(shape))
    assert "all_gather" not in report.kinds or shape[0] == 2
    assert axis[0] in report.layouts("results")[0]


@spreads
@pytest.mark.parametrize("layout", ["{},_", "_,{}"])
def test_a_reshape_across_pieces(layout, mesh, axis):
    x = random(12, 14)
    flags = plan(mesh, layout.format(axis))
    report = split(lambda tf, x: tf.Reshape(x, [14, 12]), [x], flags, x.reshape(14, 12))
    assert "all_gather" not in report.kinds


@spreads
@pytest.mark.parametrize("cut", [(1, 9, 1), (0, 10, 3), (8, 1, -2), (9, 10, 1), (4, 4, 1)])
def test_slices(cut, mesh, axis):
    def program(tf, x):
        return tf.StridedSlice(x, *[[whole, at] for whole, at in zip((0, 7, 1), cut, strict=True)])

    report = split(program, [X], plan(mesh, f"_,{axis}"), X[:, slice(*cut)])
    assert set(report.kinds) <= {"fetch"}


def test_a_strided_slice_whose_pieces_have_one_row():
    source = """func.func @main(%x: tensor<8x8x8xf32>) -> tensor<2x8xf32> {
      %r = tensor.extract_slice %x[0, 3, 0] [2, 1, 8] [3, 1, 1]
          : tensor<8x8x8xf32> to tensor<2x8xf32>
      return %r : tensor<2x8xf32>
    }"""
    x = random(8, 8, 8)
    split(source, [x], plan("x=2", "x,_,_"), x[:4:3, 3])


@spreads
def test_slice_updates(mesh, axis):
    part = random(7, 3)

    def program(tf, x, part):
        return tf.TensorStridedSliceUpdate(x, [0, 2], [7, 9], [1, 3], part)

    expected = X.copy()
    expected[:, 2:9:3] = part
    for layout in ["_,_", f"_,{axis}"]:
        report = split(program, [X, part], plan(mesh, f"_,{axis}", layout), expected)
        assert set(report.kinds) <= {"fetch"}


@spreads
def test_concat(mesh, axis):
    y = random(7, 3)
    expected = np.concatenate([X, y, X], 1)
    flags = plan(mesh, f"_,{axis}", f"_,{axis}")
    report = split(lambda tf, x, y: tf.ConcatV2(x, y, x, 1), [X, y], flags, expected)
    assert set(report.kinds) == {"fetch"}


@spreads
def test_pad(mesh, axis):
    widths = [[1, 0], [6, 2]]
    expected = np.pad(X, widths, constant_values=3)
    report = split(lambda tf, x: tf.PadV2(x, widths, 3.0), [X], plan(mesh, f"_,{axis}"), expected)
    assert report.kinds == ["fetch"]


@spreads
def test_gather(mesh, axis):
    at = I([6, 0, 3, 3, 1])

    def program(tf, x, at):
        return tf.GatherV2(x, at, 0)

    assert split(program, [X, at], plan(mesh, f"{axis},_", "_"), X[at]).kinds == ["all_reduce"]
    assert split(program, [X, at], plan(mesh, f"_,{axis}", "_"), X[at]).kinds == []
    assert split(program, [X, at], plan(mesh, "_,_", axis), X[at]).largest <= 8


@spreads
@pytest.mark.parametrize("op, combine", [("Add", np.add), ("Max", np.maximum)])
def test_scatter(op, combine, mesh, axis):
    at, rows = I([[6], [0], [3], [3], [1]]), random(5, 10)
    expected = X.copy()
    combine.at(expected, at[:, 0], rows)

    def program(tf, *operands):
        return getattr(tf, "TensorScatter" + op)(*operands)

    for layouts in [(f"{axis},_", "_,_", "_,_"), ("_,_", f"{axis},_", f"{axis},_")]:
        report = split(program, [X, at, rows], plan(mesh, *layouts), expected)
        assert set(report.kinds) <= {"all_reduce"}


@spreads
@pytest.mark.parametrize("reverse", [False, True])
def test_cumulative_ops(reverse, mesh, axis):
    def program(tf, x):
        return [tf.Cumsum(x, 1, reverse=reverse, exclusive=True), tf.Cumprod(x, 1, reverse=reverse)]

    step = -1 if reverse else 1
    expected = [np.cumsum(X[:, ::step], 1)[:, ::step] - X, np.cumprod(X[:, ::step], 1)[:, ::step]]
    assert split(program, [X], plan(mesh, f"_,{axis}"), expected).layouts("results") == [
        f"[_, {axis}]"
    ] * len(expected)


@spreads
def test_argmax_takes_the_first_of_equals(mesh, axis):
    x = np.round(X)

    def program(tf, x):
        return [tf.ArgMax(x, 1, out=[np.int64]), tf.ArgMin(x, 1, out=[I])]

    report = split(program, [x], plan(mesh, f"_,{axis}"), [x.argmax(1), x.argmin(1)])
    assert set(report.kinds) == {"all_reduce"}


@spreads
@pytest.mark.parametrize("count", [1, 4, 30])
def test_top_k(count, mesh, axis):
    x = np.round(random(4, 30) * 3)
    order = np.argsort(-x, 1, kind="stable")[:, :count]
    expected = [np.take_along_axis(x, order, 1), order]
    split(lambda tf, x: tf.TopKV2(x, count, out=[F, I]), [x], plan(mesh, f"_,{axis}"), expected)


@pytest.mark.parametrize(
    "op, width",
    [("sort %x axis 1 descending :", 10), ("top_k %x : tensor<?x10xf32> ->", 3)],
)
def test_a_sort_whose_rows_are_declared_dynamic_is_split(op, width):
    values = f"tensor<?x{width}xf32>"
    source = f"""func.func @main(%x: tensor<?x10xf32>) -> {values} {{
      %y, %at = pdev.{op} {values}, tensor<?x{width}xi32>
      return %y : {values}
    }}"""
    x = random(7, 10)
    assert split(source, [x], plan("x=2", "x,_"), -np.sort(-x)[:, :width]).kinds == []


def test_a_full_sort_moves_the_split_to_its_rows():
    x = random(4, 30)
    expected = [-np.sort(-x), np.argsort(-x)]
    report = split(lambda tf, x: tf.TopKV2(x, 30, out=[F, I]), [x], plan("x=2", "_,x"), expected)
    assert report.kinds == ["all_to_all"]


@pytest.mark.parametrize("name", ["SegmentSum", "SegmentMax"])
@pytest.mark.parametrize("mesh", ["x=2", "x=3"])
def test_sorted_segments_are_checked_across_pieces(name, mesh):
    def check_ids(ids):
        inputs = [random(6, 2), I(ids)]
        source = trace(lambda tf, x, ids: getattr(tf, name)(x, ids), *inputs)
        return error(source, *inputs, flags=plan(mesh, "x,_", "x"))

    assert "1 follows 2" in check_ids([0, 1, 2, 1, 2, 3])
    assert "0 follows 1" in check_ids([0, 1, 0, 1, 2, 3])


@spreads
@pytest.mark.parametrize(
    "stride, dilation, padding", [(1, 1, "SAME"), (2, 1, "VALID"), (1, 3, "SAME")]
)
def test_convolution_and_its_gradients(stride, dilation, padding, mesh, axis):
    x, kernel = random(2, 13, 6, 3), random(3, 3, 3, 4)
    window = {"strides": [1, stride, 1, 1], "dilations": [1, dilation, 1, 1], "padding": padding}

    def program(tf, x, kernel):
        y = tf.Conv2D(x, kernel, **window)
        return [
            y,
            tf.Conv2DBackpropInput([2, 13, 6, 3], kernel, y, out=[F], **window),
            tf.Conv2DBackpropFilter(x, [3, 3, 3, 4], y, **window),
        ]

    report = split(program, [x, kernel], plan(mesh, f"_,{axis},_,_", "_,_,_,_"), tolerance=1e-4)
    assert set(report.kinds) == {"fetch", "all_reduce"}


@pytest.mark.parametrize("rows, devices", [(16, 2), (13, 3), (3, 5)])
def test_a_transposed_convolution_multiplies_no_zeros(rows, devices):
    def program(tf, y, kernel):
        window = {"strides": [1, 3, 2, 1], "padding": "SAME"}
        return tf.Conv2DBackpropInput([1, 3 * rows, 8, 3], kernel, y, out=[F], **window)

    inputs = [random(1, rows, 4, 2), random(5, 3, 3, 2)]
    report = split(program, inputs, plan(f"x={devices}", "_,x,_,_", "_,_,_,_"))
    flops_per_row = 8 * 3 * 2 * inputs[1][:, :, 0].size / 6
    assert max(report["flops_per_device"]) <= (3 * rows / devices + 3) * flops_per_row


@spreads
@pytest.mark.parametrize("op", ["ResizeBilinear", "ResizeNearestNeighbor"])
@pytest.mark.parametrize("rows", [26, 6])
def test_a_resize_fetches_its_borders(rows, op, mesh, axis):
    def program(tf, x):
        return getattr(tf, op)(x, [rows, 5], half_pixel_centers=True)

    report = split(program, [random(1, 13, 4, 2)], plan(mesh, f"_,{axis},_,_"))
    assert set(report.kinds) <= {"fetch"} and report.layouts("results") == [f"[_, {axis}, _, _]"]


def test_a_dilated_convolution_through_the_batch_keeps_a_batch_split():
    def program(tf, x, kernel, shows_order=False):
        stacked = tf.SpaceToBatchND(x, [2, 2], [[2, 2], [2, 2]])
        y = tf.Conv2D(stacked, kernel, strides=[1, 1, 1, 1], padding="VALID")
        return [tf.BatchToSpaceND(y, [2, 2], [[0, 0], [0, 0]]), *[y] * shows_order]

    inputs = [random(5, 6, 6, 2), random(3, 3, 2, 2)]
    expected = run(trace(functools.partial(program, shows_order=True), *inputs), *inputs)[0]
    assert split(program, inputs, plan("x=3", "x,_,_,_"), expected).kinds == []


def test_a_halo_is_only_the_border():
    x, kernel = random(1, 32, 8, 2), random(3, 3, 2, 2)

    def program(tf, x, kernel):
        return tf.Conv2D(x, kernel, strides=[1, 1, 1, 1], padding="SAME")

    report = split(program, [x, kernel], plan("x=4", "_,x,_,_"))
    assert report.kinds == ["fetch"] and report.largest == 2 * x[0, 0].nbytes


@spreads
@pytest.mark.parametrize("op", ["MaxPool", "AvgPool"])
def test_pooling_and_its_gradient(op, mesh, axis):
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}

    def program(tf, x):
        y = getattr(tf, op)(x, **window)
        operands = [x, y, y] if op == "MaxPool" else [[2, 13, 6, 3], y]
        return [y, getattr(tf, op + "Grad")(*operands, out=[F], **window)]

    report = split(program, [random(2, 13, 6, 3)], plan(mesh, f"_,{axis},_,_"))
    assert set(report.kinds) == {"fetch"}


T = tensor(X.shape)


@spreads
def test_loops_conditionals_and_calls(mesh, axis):
    total = generic(
        "i,j->",
        [T, "tensor<f32>"],
        "%s = arith.addf %a, %out : f32\nlinalg.yield %s : f32",
        ["%x"],
        init="%zero",
    )
    source = f"""
    func.func private @norm(%x: {T}) -> f32 {{
      %zero = arith.constant dense<0.0> : tensor<f32>
      {total}
      %sum = tensor.extract %r[] : tensor<f32>
      return %sum : f32
    }}
    func.func @main(%x: {T}) -> {T} {{
      %limit = arith.constant 1000.0 : f32
      %half = arith.constant 200.0 : f32
      %r = scf.while (%y = %x) : ({T}) -> {T} {{
        %sum = func.call @norm(%y) : ({T}) -> f32
        %more = arith.cmpf olt, %sum, %limit : f32
        scf.condition(%more) %y : {T}
      }} do {{
      ^bb0(%y: {T}):
        %sum = func.call @norm(%y) : ({T}) -> f32
        %small = arith.cmpf olt, %sum, %half : f32
        %next = scf.if %small -> {T} {{
          %z = arith.addf %y, %x : {T}
          scf.yield %z : {T}
        }} else {{
          %z = arith.addf %y, %y : {T}
          scf.yield %z : {T}
        }}
        scf.yield %next : {T}
      }}
      return %r : {T}
    }}"""
    x = y = np.abs(X)
    while y.sum() < 1000:
        y = y + (x if y.sum() < 200 else y)
    report = split(source, [x], plan(mesh, f"_,{axis}"), y)
    assert set(report.kinds) == {"all_reduce"} and report.layouts("results") == [f"[_, {axis}]"]


@spreads
def test_a_variable_stays_split(mesh, axis):
    def program(tf, x, variable):
        tf.AssignAddVariableOp(variable, x, out=[])
        return tf.ReadVariableOp(variable)

    report = split(program, [X, (2 * X).view(Variable)], plan(mesh, f"{axis},_"))
    assert report.kinds == [] and report.layouts("arguments") == [f"[{axis}, _]"] * 2
