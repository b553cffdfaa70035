// RUN: pd-opt %s --pdev-import-tensorflow | FileCheck %s

!i = tensor<*xi32>

// [3, 4] becomes [3, 1], [3, 1, 2], [3, 4, 6] and [3, 4, 6, 3, 4, 6].
// CHECK-LABEL: @shape_arithmetic_stays_static
// CHECK-SAME: -> tensor<4x3xf32>
func.func @shape_arithmetic_stays_static(%x: tensor<3x4xf32>, %y: tensor<f32>) -> tensor<*xf32> {
  %0 = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> !i
  %1 = "tf.Const"() <{value = dense<1> : tensor<i32>}> : () -> !i
  %2 = "tf.Const"() <{value = dense<2> : tensor<i32>}> : () -> !i
  %twice = "tf.Const"() <{value = dense<2> : tensor<1xi32>}> : () -> !i
  %widths = "tf.Const"() <{value = dense<[[0, 1]]> : tensor<1x2xi32>}> : () -> !i
  %picks = "tf.Const"() <{value = dense<[4, 0]> : tensor<2xi32>}> : () -> !i
  %shape = "tf.Shape"(%x) : (tensor<3x4xf32>) -> !i
  %axes = "tf.Range"(%0, %2, %1) : (!i, !i, !i) -> !i
  %kept = "tf.DynamicStitch"(%axes, %1, %shape, %1) : (!i, !i, !i, !i) -> !i
  %padded = "tf.PadV2"(%kept, %widths, %2) : (!i, !i, !i) -> !i
  %totals = "tf.Cumsum"(%padded, %0) : (!i, !i) -> !i
  %tiled = "tf.Tile"(%totals, %twice) : (!i, !i) -> !i
  %sizes = "tf.GatherV2"(%tiled, %picks, %0) : (!i, !i, !i) -> !i
  %r = "tf.Fill"(%sizes, %y) : (!i, tensor<f32>) -> tensor<*xf32>
  return %r : tensor<*xf32>
}
