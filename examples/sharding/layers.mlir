// A step of gradient descent on half the squares of four layers, each tanh(x @ w).
!rows = tensor<256x64xf32>
!weight = tensor<64x64xf32>
!variable = tensor<!tf_type.resource<tensor<64x64xf32>>>

func.func @main(%h0: !rows, %v1: !variable, %v2: !variable, %v3: !variable, %v4: !variable) {
  %rate = "tf.Const"() <{value = dense<0.001> : tensor<f32>}> : () -> tensor<f32>
  %w1 = "tf.ReadVariableOp"(%v1) : (!variable) -> !weight
  %z1 = "tf.MatMul"(%h0, %w1) : (!rows, !weight) -> !rows
  %h1 = "tf.Tanh"(%z1) : (!rows) -> !rows
  %w2 = "tf.ReadVariableOp"(%v2) : (!variable) -> !weight
  %z2 = "tf.MatMul"(%h1, %w2) : (!rows, !weight) -> !rows
  %h2 = "tf.Tanh"(%z2) : (!rows) -> !rows
  %w3 = "tf.ReadVariableOp"(%v3) : (!variable) -> !weight
  %z3 = "tf.MatMul"(%h2, %w3) : (!rows, !weight) -> !rows
  %h3 = "tf.Tanh"(%z3) : (!rows) -> !rows
  %w4 = "tf.ReadVariableOp"(%v4) : (!variable) -> !weight
  %z4 = "tf.MatMul"(%h3, %w4) : (!rows, !weight) -> !rows
  %h4 = "tf.Tanh"(%z4) : (!rows) -> !rows

  %dz4 = "tf.TanhGrad"(%h4, %h4) : (!rows, !rows) -> !rows
  %dh3 = "tf.MatMul"(%dz4, %w4) <{transpose_b = true}> : (!rows, !weight) -> !rows
  %dw4 = "tf.MatMul"(%h3, %dz4) <{transpose_a = true}> : (!rows, !rows) -> !weight
  "tf.ResourceApplyGradientDescent"(%v4, %rate, %dw4) : (!variable, tensor<f32>, !weight) -> ()

  %dz3 = "tf.TanhGrad"(%h3, %dh3) : (!rows, !rows) -> !rows
  %dh2 = "tf.MatMul"(%dz3, %w3) <{transpose_b = true}> : (!rows, !weight) -> !rows
  %dw3 = "tf.MatMul"(%h2, %dz3) <{transpose_a = true}> : (!rows, !rows) -> !weight
  "tf.ResourceApplyGradientDescent"(%v3, %rate, %dw3) : (!variable, tensor<f32>, !weight) -> ()

  %dz2 = "tf.TanhGrad"(%h2, %dh2) : (!rows, !rows) -> !rows
  %dh1 = "tf.MatMul"(%dz2, %w2) <{transpose_b = true}> : (!rows, !weight) -> !rows
  %dw2 = "tf.MatMul"(%h1, %dz2) <{transpose_a = true}> : (!rows, !rows) -> !weight
  "tf.ResourceApplyGradientDescent"(%v2, %rate, %dw2) : (!variable, tensor<f32>, !weight) -> ()

  %dz1 = "tf.TanhGrad"(%h1, %dh1) : (!rows, !rows) -> !rows
  %dw1 = "tf.MatMul"(%h0, %dz1) <{transpose_a = true}> : (!rows, !rows) -> !weight
  "tf.ResourceApplyGradientDescent"(%v1, %rate, %dw1) : (!variable, tensor<f32>, !weight) -> ()
  return
}
