// RUN: pd-opt %s | pd-opt --canonicalize | FileCheck %s --check-prefix=KEPT
// RUN: pd-opt %s --pdev-lower-structured-ops --canonicalize --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @strided
// CHECK: tensor.pad %arg0 low[0, 0, 0] high[0, 1, 0]
// CHECK: linalg.generic
// CHECK-SAME: (d0, d1 * 2 + d3, d4)
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.addf
func.func @strided(%x: tensor<2x8x3xf32>, %w: tensor<3x3x5xf32>) -> tensor<2x4x5xf32> {
  %y = pdev.convolution "n0c,0cf->n0f" %x, %w
      strides [2] low [0] high [1] dilations [1] input_dilations [1]
      : tensor<2x8x3xf32>, tensor<3x3x5xf32> -> tensor<2x4x5xf32>
  return %y : tensor<2x4x5xf32>
}

// The even results take two taps and the odd ones take one.
// CHECK-LABEL: @phases
// CHECK: linalg.generic {{.*}} : tensor<5xf32>, tensor<2xf32>) outs(%{{.*}} : tensor<4xf32>)
// CHECK: linalg.generic {{.*}} : tensor<4xf32>, tensor<1xf32>) outs(%{{.*}} : tensor<4xf32>)
func.func @phases(%x: tensor<4xf32>, %w: tensor<3xf32>) -> tensor<8xf32> {
  %y = pdev.convolution "0,0->0" %x, %w
      strides [1] low [2] high [1] dilations [1] input_dilations [2]
      : tensor<4xf32>, tensor<3xf32> -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// KEPT-LABEL: @refined
// KEPT-NEXT: pdev.convolution "0,0->0" %arg0, %arg1 strides [2] low [-1] high [1]
// KEPT-SAME: dilations [2] input_dilations [1] : tensor<9xf32>, tensor<3xf32> -> tensor<3xf32>
func.func @refined(%x: tensor<9xf32>, %w: tensor<3xf32>) -> tensor<?xf32> {
  %any = tensor.cast %x : tensor<9xf32> to tensor<?xf32>
  %y = pdev.convolution "0,0->0" %any, %w
      strides [2] low [-1] high [1] dilations [2] input_dilations [1]
      : tensor<?xf32>, tensor<3xf32> -> tensor<?xf32>
  return %y : tensor<?xf32>
}
