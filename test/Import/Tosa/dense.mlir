// RUN: pd-opt %s --pdev-import-tosa | FileCheck %s --check-prefix=IR --implicit-check-not=tosa.
// RUN: pd-run %s --replicate --devices CPU:0,CPU:1 | FileCheck %s

// IR: linalg.batch_matmul
// CHECK: result_0.d1: tensor<4xf32> on CPU:1 = [0, 0, 1, 6]
func.func @main() -> tensor<4xf32> {
  %x = "tosa.const"() <{values = dense<[[[1.0, -2.0], [-2.0, 1.0]]]> : tensor<1x2x2xf32>}>
      : () -> tensor<1x2x2xf32>
  %w = "tosa.const"() <{values = dense<[[[1.0, -2.0], [3.0, 4.0]]]> : tensor<1x2x2xf32>}>
      : () -> tensor<1x2x2xf32>
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %y = tosa.matmul %x, %w, %zero, %zero
      : (tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2xf32>
  %z = tosa.clamp %y {min_val = 0.0 : f32, max_val = 6.0 : f32}
      : (tensor<1x2x2xf32>) -> tensor<1x2x2xf32>
  %shape = tosa.const_shape {values = dense<4> : tensor<1xindex>} : () -> !tosa.shape<1>
  %flat = tosa.reshape %z, %shape : (tensor<1x2x2xf32>, !tosa.shape<1>) -> tensor<4xf32>
  return %flat : tensor<4xf32>
}
