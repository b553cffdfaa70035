// A 3x3 convolution of one image.
func.func @main(%image: tensor<1x32x32x4xf32>, %kernel: tensor<3x3x4x4xf32>)
    -> tensor<1x32x32x4xf32> {
  %0 = "tf.Conv2D"(%image, %kernel) <{padding = "SAME", strides = [1, 1, 1, 1]}>
      : (tensor<1x32x32x4xf32>, tensor<3x3x4x4xf32>) -> tensor<1x32x32x4xf32>
  return %0 : tensor<1x32x32x4xf32>
}
