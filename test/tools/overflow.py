# RUN: %pytest %s
"""Sizes that would wrap get an error, also if they are known only at run time."""

import numpy as np
import pytest
from pdtest import check, error, run, type_of

MOST = 2**63 - 1
X = np.float32([1, 2, 3, 4])
WRAPS_TO_4 = np.int64([2**62 + 1, 4])


def tf_op(name, *operands):
    types = [type_of(operand) for operand in operands]
    names = [f"%{i}" for i in range(len(types))]
    result = "tensor<*xf32>" if any("f32" in type for type in types) else "tensor<*xi64>"
    return f"""func.func @main({", ".join(map(": ".join, zip(names, types, strict=True)))})
        -> {result} {{
      %r = "tf.{name}"({", ".join(names)}) : ({", ".join(types)}) -> {result}
      return %r : {result}}}"""


def with_sizes(body, result):
    return f"""func.func @main(%x: tensor<?xf32>, %a: index, %b: index) -> {result} {{
      %zero = arith.constant 0.0 : f32
      %0 = arith.constant 0 : index
      %r = {body}
      return %r : {result}}}"""


@pytest.mark.parametrize(
    "body, result, sizes, message",
    [
        (
            "tensor.expand_shape %x [[0, 1]] output_shape [%a, %b] : tensor<?xf32> into TYPE",
            "tensor<?x?xf32>",
            WRAPS_TO_4,
            "too many elements",
        ),
        (
            "tensor.splat %zero[%a, %b] : TYPE",
            "tensor<?x?xf32>",
            WRAPS_TO_4,
            "too large",
        ),
        (
            "tensor.pad %x low[%a] high[%b] {^bb0(%i: index): tensor.yield %zero : f32}"
            " : tensor<?xf32> to TYPE",
            "tensor<?xf32>",
            [MOST, MOST],
            "too many elements",
        ),
        (
            "tensor.extract_slice %x[%a][3][%b] : tensor<?xf32> to TYPE",
            "tensor<3xf32>",
            [0, -MOST],
            "does not fit",
        ),
        (
            "scf.for %i = %0 to %a step %b iter_args(%s = %zero) -> f32"
            " {%t = math.cos %s : f32 scf.yield %t : f32}",
            "f32",
            [5, 0],
            "must be positive",
        ),
        (
            "scf.for %i = %0 to %a step %0 iter_args(%s = %zero) -> f32 {scf.yield %s : f32}",
            "f32",
            [5, 0],
            "must be positive",
        ),
    ],
    ids=["expand", "splat", "pad", "slice", "step", "constant step"],
)
def test_upstream_ops(body, result, sizes, message):
    source = with_sizes(body.replace("TYPE", result), result)
    assert message in error(source, X, *map(np.int64, sizes))


@pytest.mark.parametrize(
    "name, operands, message",
    [
        ("Pad", [X, np.int64([[MOST, MOST]])], "cannot pad by"),
        ("Reshape", [X, WRAPS_TO_4], "too many elements"),
        ("Fill", [WRAPS_TO_4, np.float32(1)], "too large"),
        ("Range", np.int64([-MOST, MOST, 1]), "too large"),
        ("Range", np.float32([0, 1e30, 1]), "too large"),
    ],
)
def test_tensorflow_ops(name, operands, message):
    assert message in error(tf_op(name, *operands), *operands)


@pytest.mark.parametrize("bounds", [(-MOST, MOST, 2**62), (MOST, -MOST, -MOST - 1), (3, 3, 1)])
def test_a_range_wider_than_its_type(bounds):
    operands = np.int64(bounds)
    check(run(tf_op("Range", *operands), *operands), [np.int64(range(*bounds))])
