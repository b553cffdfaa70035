// RUN: pd-opt %s --pdev-import-pipeline --split-input-file | FileCheck %s

// CHECK-LABEL: @cast_saturates
// CHECK: arith.constant 2.550000e+02
// CHECK: %[[CLAMPED:.*]] = arith.select
// CHECK: %[[WIDE:.*]] = arith.fptosi %[[CLAMPED]] : f32 to i32
// CHECK: arith.trunci %[[WIDE]] : i32 to i8
func.func @cast_saturates(%x: tensor<4xf32>) -> tensor<4xui8> {
  %y = "tf.Cast"(%x) : (tensor<4xf32>) -> tensor<4xui8>
  return %y : tensor<4xui8>
}

// -----

// A cast that is evaluated at compile time saturates too.
// CHECK-LABEL: @evaluated_cast
// CHECK-SAME: -> tensor<127xf32>
func.func @evaluated_cast(%x: tensor<f32>) -> tensor<*xf32> {
  %float = "tf.Const"() <{value = dense<258.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %byte = "tf.Cast"(%float) : (tensor<1xf32>) -> tensor<1xi8>
  %shape = "tf.Cast"(%byte) : (tensor<1xi8>) -> tensor<1xi32>
  %y = "tf.Fill"(%shape, %x) : (tensor<1xi32>, tensor<f32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

// CHECK-LABEL: @sorted_segments
// CHECK: pdev.check {{.*}} is negative
// CHECK: pdev.check {{.*}} must be sorted
// CHECK: arith.constant 0xFF800000
// CHECK: pdev.scatter max
func.func @sorted_segments(%x: tensor<4xf32>, %ids: tensor<4xi32>) -> tensor<*xf32> {
  %y = "tf.SegmentMax"(%x, %ids) : (tensor<4xf32>, tensor<4xi32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

// CHECK-LABEL: @scatter_ignores_nan
// CHECK: %[[UPDATES:.*]] = linalg.generic {{.*}} ins(%arg2
// CHECK: arith.select
// CHECK: pdev.scatter min %arg0[%{{.*}}], %[[UPDATES]]
func.func @scatter_ignores_nan(%x: tensor<4xf32>, %at: tensor<2x1xi32>, %updates: tensor<2xf32>)
    -> tensor<*xf32> {
  %y = "tf.TensorScatterMin"(%x, %at, %updates)
      : (tensor<4xf32>, tensor<2x1xi32>, tensor<2xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
