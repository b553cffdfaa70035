// RUN: pd-opt %s --pdev-unmerge-dims | FileCheck %s

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]

// CHECK-LABEL: @updates_keep_their_batch
// CHECK: pdev.scatter sum %arg0[%{{.*}}], %arg2 : tensor<9x5xf32>, tensor<4x?x1xi32>, tensor<4x?x5xf32>
func.func @updates_keep_their_batch(%table: tensor<9x5xf32>, %ids: tensor<?x1xi32>,
    %rows: tensor<4x?x5xf32>) -> tensor<9x5xf32> attributes {pdev.mesh = @m} {
  %flat = tensor.collapse_shape %rows [[0, 1], [2]] : tensor<4x?x5xf32> into tensor<?x5xf32>
  %r = pdev.scatter sum %table[%ids], %flat : tensor<9x5xf32>, tensor<?x1xi32>, tensor<?x5xf32>
  return %r : tensor<9x5xf32>
}

// CHECK-LABEL: @static_dimensions_stay_merged
// CHECK-NEXT: tensor.collapse_shape
// CHECK-NEXT: pdev.gather {{.*}} -> tensor<12xf32>
func.func @static_dimensions_stay_merged(%table: tensor<9xf32>, %ids: tensor<4x3xi32>)
    -> tensor<12xf32> attributes {pdev.mesh = @m} {
  %flat = tensor.collapse_shape %ids [[0, 1]] : tensor<4x3xi32> into tensor<12xi32>
  %r = pdev.gather %table[%flat] axis 0 : tensor<9xf32>, tensor<12xi32> -> tensor<12xf32>
  return %r : tensor<12xf32>
}
