// RUN: pd-opt %s --pdev-import-pipeline=types=?x3xf32,3x5xf32,ui8 | FileCheck %s

// CHECK-LABEL: @main(
// CHECK-SAME: %arg0: tensor<?x3xf32>, %arg1: !pdev.variable<tensor<3x5xf32>>, %arg2: tensor<ui8>)
// CHECK-SAME: -> (tensor<?x5xf32>, tensor<5x3xf32>, tensor<ui8>)
func.func @main(%x: tensor<?x3xf32>, %v: tensor<*x!tf_type.resource>, %n: tensor<ui8>)
    -> (tensor<*xf32>, tensor<*xf32>, tensor<*xui8>) {
  // CHECK: %[[W:.*]] = pdev.read_variable %arg1
  %w = "tf.ReadVariableOp"(%v) {device = "", _shapes = [#tf_type.shape<3x?>]}
      : (tensor<*x!tf_type.resource>) -> tensor<*xf32>
  // CHECK: linalg.contract {{.*}}pdev.device = "/device:CPU:1"{{.*}} -> tensor<?x5xf32>
  %y = "tf.MatMul"(%x, %w) {device = "/device:CPU:1"}
      : (tensor<?x3xf32>, tensor<*xf32>) -> tensor<?x?xf32>

  // The static entry of a partly dynamic shape is evaluated.
  %shape = "tf.Shape"(%y) : (tensor<?x?xf32>) -> tensor<2xi32>
  %one = "tf.Const"() <{value = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
  %tail = "tf.StridedSlice"(%shape, %one, %one, %one) <{end_mask = 1}>
      : (tensor<2xi32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<*xi32>
  %rest = "tf.Neg"(%one) : (tensor<1xi32>) -> tensor<*xi32>
  %zero = "tf.Const"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
  %sizes = "tf.ConcatV2"(%tail, %rest, %zero)
      : (tensor<*xi32>, tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
  // CHECK-NOT: tensor.concat
  // CHECK: tensor.expand_shape {{.*}} into tensor<5x3xf32>
  %z = "tf.Reshape"(%w, %sizes) : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>

  // CHECK: arith.maxui
  %m = "tf.Maximum"(%n, %n) : (tensor<ui8>, tensor<ui8>) -> tensor<*xui8>
  %r = "tf.Identity"(%y) : (tensor<?x?xf32>) -> tensor<*xf32>
  return %r, %z, %m : tensor<*xf32>, tensor<*xf32>, tensor<*xui8>
}
