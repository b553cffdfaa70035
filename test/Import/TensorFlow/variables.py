# RUN: %pytest %s
"""Gathers from variables, and scatters into them."""

import numpy as np
from pdtest import check, error, random, run

SOURCE = """
!v = tensor<*x!tf_type.resource>
func.func @main(%v: !v, %at: tensor<3xi32>, %x: tensor<f32>) -> (tensor<*xf32>, tensor<*xi32>) {
  %rows = "tf.ResourceGather"(%v, %at) : (!v, tensor<3xi32>) -> tensor<*xf32>
  "tf.ResourceScatterSub"(%v, %at, %rows) : (!v, tensor<3xi32>, tensor<*xf32>) -> ()
  "tf.ResourceScatterMul"(%v, %at, %x) : (!v, tensor<3xi32>, tensor<f32>) -> ()
  %shape = "tf.VariableShape"(%v) : (!v) -> tensor<*xi32>
  return %rows, %shape : tensor<*xf32>, tensor<*xi32>
}"""
TABLE = random(4, 19)


def test_repeated_rows_are_updated_in_turn():
    at = np.int32([3, 0, 3])
    outputs = run(SOURCE, TABLE, at, np.float32(2))
    check(outputs, [TABLE[at], np.int32([4, 19])])
    check(outputs.variables[0], TABLE * np.float32([[0], [1], [1], [-4]]))


def test_rows_must_exist():
    assert "index 4 is not in [0, 4)" in error(SOURCE, TABLE, np.int32([0, 4, 0]), np.float32(2))
