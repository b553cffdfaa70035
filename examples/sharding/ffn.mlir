// Two dense layers: relu(x * up) * down.
func.func @main(%x: tensor<8x16xf32>, %up: tensor<16x64xf32>, %down: tensor<64x16xf32>)
    -> tensor<8x16xf32> {
  %0 = "tf.MatMul"(%x, %up) : (tensor<8x16xf32>, tensor<16x64xf32>) -> tensor<8x64xf32>
  %1 = "tf.Relu"(%0) : (tensor<8x64xf32>) -> tensor<8x64xf32>
  %2 = "tf.MatMul"(%1, %down) : (tensor<8x64xf32>, tensor<64x16xf32>) -> tensor<8x16xf32>
  return %2 : tensor<8x16xf32>
}
