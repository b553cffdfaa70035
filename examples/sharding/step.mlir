// A step of least squares with momentum, which moves x * w towards zero.
!x = tensor<8x16xf32>
!w = tensor<16x16xf32>
!variable = tensor<!tf_type.resource<tensor<16x16xf32>>>
func.func @main(%x: !x, %w: !variable, %velocity: !variable) {
  %rate = arith.constant dense<0.01> : tensor<f32>
  %momentum = arith.constant dense<0.9> : tensor<f32>
  %0 = "tf.ReadVariableOp"(%w) : (!variable) -> !w
  %y = "tf.MatMul"(%x, %0) : (!x, !w) -> !x
  %gradient = "tf.MatMul"(%x, %y) <{transpose_a = true}> : (!x, !x) -> !w
  "tf.ResourceApplyKerasMomentum"(%w, %velocity, %rate, %gradient, %momentum)
      : (!variable, !variable, tensor<f32>, !w, tensor<f32>) -> ()
  return
}
