# RUN: %pytest %s
"""Random ops that keep their own state."""

import numpy as np
from pdtest import run


def draw_twice(seed):
    source = f"""
    func.func private @draw() -> tensor<4096xf32> {{
      %shape = "tf.Const"() <{{value = dense<4096> : tensor<1xi32>}}> : () -> tensor<1xi32>
      %r = "tf.RandomUniform"(%shape) <{{seed = {seed} : i64, seed2 = 0 : i64}}>
          : (tensor<1xi32>) -> tensor<4096xf32>
      return %r : tensor<4096xf32>
    }}
    func.func @main() -> (tensor<4096xf32>, tensor<4096xf32>) {{
      %a = call @draw() : () -> tensor<4096xf32>
      %b = call @draw() : () -> tensor<4096xf32>
      return %a, %b : tensor<4096xf32>, tensor<4096xf32>
    }}"""
    return np.array(run(source, flags=["--replicate", "--devices", "CPU:0,CPU:1"]))


def test_unseeded_draws_differ_between_devices_and_runs():
    draws = np.concatenate([draw_twice(0), draw_twice(0)]).reshape(8, -1)
    assert np.abs(np.corrcoef(draws) - np.eye(8)).max() < 0.15
    assert draws.min() >= 0 and draws.max() < 1 and abs(draws.mean() - 0.5) < 0.02


def test_seeded_draws_advance_alike_on_all_devices():
    draws = draw_twice(7)
    assert (draws[:, 0] == draws[:, 1]).all() and (draws[0] != draws[1]).mean() > 0.99
    assert (draws == draw_twice(7)).all()
