// RUN: pd-opt %s --pdev-lower-layout-changes | FileCheck %s

pdev.mesh @m <x = 2, y = 2> devices ["CPU:0", "CPU:1", "CPU:2", "CPU:3"]
!fine = !pdev.tensor<8xf32, @m, split [[x, y]]>
!coarse = !pdev.tensor<8xf32, @m, split [[x]]>

// CHECK-LABEL: @only_the_minor_axis_is_gathered
// CHECK: pdev.all_gather %{{.*}} dim 0 over [y] {{.*}} : tensor<2xf32> -> tensor<4xf32>
// CHECK-NEXT: pdev.yield
func.func @only_the_minor_axis_is_gathered(%p: !fine) -> !coarse {
  %q = pdev.reshard %p : !fine -> !coarse
  return %q : !coarse
}

!partial = !pdev.tensor<3xf32, @m, partial max [y]>
!uneven = !pdev.tensor<3xf32, @m, split [[x]]>

// CHECK-LABEL: @uneven_pieces
// CHECK: on [0, 1]
// CHECK: %[[PIECE:.*]] = tensor.extract_slice {{.*}} to tensor<2xf32>
// CHECK-NEXT: pdev.all_reduce max %[[PIECE]] over [y]
// CHECK: on [2, 3]
// CHECK: to tensor<1xf32>
func.func @uneven_pieces(%p: !partial) -> !uneven {
  %q = pdev.reshard %p : !partial -> !uneven
  return %q : !uneven
}
