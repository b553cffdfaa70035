// RUN: pd-opt %s --pdev-gpu-tile-rows | FileCheck %s

!m = memref<1024x256xf32>

// CHECK-LABEL: @a_block_takes_eight_rows
// CHECK-NOT: memref.alloc
// CHECK: scf.parallel {{.*}} to (%c128)
// CHECK: memref.alloc() : memref<2048xf32>
// CHECK: linalg.exp
// CHECK: linalg.reduce {{.*}} memref<8x256xf32
// CHECK: } {pdev_exec.independent}
func.func @a_block_takes_eight_rows() {
  %x = pdev_exec.argument 0 : !m
  %sums = pdev_exec.result 0 : memref<1024xf32>
  %y = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%y : !m)
  linalg.reduce { arith.addf } ins(%y : !m) outs(%sums : memref<1024xf32>) dimensions = [1]
  return
}

// CHECK-LABEL: @without_a_reduction_nothing_changes
// CHECK-NOT: scf.parallel
// CHECK: return
func.func @without_a_reduction_nothing_changes() {
  %x = pdev_exec.argument 0 : !m
  %r = pdev_exec.result 0 : !m
  %y = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%y : !m)
  linalg.tanh ins(%y : !m) outs(%r : !m)
  return
}

// CHECK-LABEL: @a_row_is_too_long_for_shared_memory
// CHECK-NOT: scf.parallel
// CHECK: return
!long = memref<1024x16384xf32>
func.func @a_row_is_too_long_for_shared_memory() {
  %x = pdev_exec.argument 0 : !long
  %sums = pdev_exec.result 0 : memref<1024xf32>
  %y = memref.alloc() : !long
  linalg.exp ins(%x : !long) outs(%y : !long)
  linalg.reduce { arith.addf } ins(%y : !long) outs(%sums : memref<1024xf32>) dimensions = [1]
  return
}
