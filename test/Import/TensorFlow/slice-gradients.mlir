// RUN: pd-opt %s --pdev-import-pipeline --pdev-canonicalize | FileCheck %s

// Only the row is added, and not the zeros around it.
// CHECK-LABEL: @main
// CHECK: %[[OLD:.*]] = tensor.extract_slice %arg0[%[[ROW:.*]], 0] [1, 3]
// CHECK: linalg.generic {{.*}} ins(%[[OLD]],
// CHECK: tensor.insert_slice %{{.*}} into %arg0[%[[ROW]], 0] [1, 3]
func.func @main(%sum: tensor<9x3xf32>, %row: tensor<3xf32>, %at: tensor<1xi32>) -> tensor<9x3xf32> {
  %shape = "tf.Shape"(%sum) : (tensor<9x3xf32>) -> tensor<2xi32>
  %one = "tf.Const"() <{value = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
  %wide = "tf.StridedSliceGrad"(%shape, %at, %at, %one, %row) <{shrink_axis_mask = 1}>
      : (tensor<2xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>, tensor<3xf32>) -> tensor<9x3xf32>
  %r = "tf.AddV2"(%sum, %wide) : (tensor<9x3xf32>, tensor<9x3xf32>) -> tensor<9x3xf32>
  return %r : tensor<9x3xf32>
}
