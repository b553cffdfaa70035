# RUN: %pytest %s
"""Gathers from variables, and scatters into them."""

import numpy as np
import pytest
from pdtest import check, error, random, run
from shardtest import Variable, trace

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


@pytest.mark.parametrize("name", ["Max", "Min", "NdMax", "NdMin"])
def test_an_extreme_ignores_a_nan_update_and_keeps_an_old_nan(name):
    def update(tf, variable, at, updates):
        getattr(tf, f"ResourceScatter{name}")(variable, at, updates, out=[])
        return []

    sign = 1 if "Max" in name else -1
    at = np.int32([0, 1, 2, 2]).reshape((4, 1) if "Nd" in name else 4)
    old, updates = sign * np.float32([1, np.nan, 1]), sign * np.float32([np.nan, 2, np.nan, 5])
    inputs = [old.view(Variable), at, updates]
    check(run(trace(update, *inputs), *inputs).variables[0], sign * np.float32([1, np.nan, 5]))
