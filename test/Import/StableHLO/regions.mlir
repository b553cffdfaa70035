// RUN: pd-opt %s --pdev-read-stablehlo --pdev-import-stablehlo \
// RUN:   | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: pd-opt %s --pdev-read-stablehlo --pdev-import-stablehlo=devices=GPU:0 \
// RUN:   | FileCheck %s --check-prefixes=CHECK,GPU

// 100 terms are 3 runs of 32, and 4 more.
// CHECK-LABEL: @tree(
// CHECK: linalg.generic {{.*}}tensor<100xi32>, tensor<32xi32>) outs({{.*}} : tensor<3xi32>)
// CHECK: tensor.concat {{.*}} -> tensor<7xi32>
// CHECK: linalg.generic {{.*}} outs({{.*}} : tensor<i32>)
func.func @tree(%x: tensor<100xi32>, %first: tensor<i32>) -> tensor<i32> {
  %r = "stablehlo.reduce"(%x, %first) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    %next = stablehlo.add %sum, %first : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<100xi32>, tensor<i32>) -> tensor<i32>
  return %r : tensor<i32>
}

// CHECK-LABEL: @scatter(
// CPU: scf.for
// GPU: pdev.sort
// GPU: scf.while
// GPU: pdev.scatter
func.func @scatter(%x: tensor<9xf32>, %at: tensor<9x1xi32>) -> tensor<9xf32> {
  %r = "stablehlo.scatter"(%x, %at, %x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %next = stablehlo.divide %a, %b : tensor<f32>
    stablehlo.return %next : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
  } : (tensor<9xf32>, tensor<9x1xi32>, tensor<9xf32>) -> tensor<9xf32>
  return %r : tensor<9xf32>
}
