// RUN: pd-opt %s --pdev-cpu-tile-rows=target-cpu=:l1=32K:l2=1M | FileCheck %s

!m = memref<4096x1024xf32>

// Four rows are half of the first-level cache.
// CHECK-LABEL: @a_temporary_shrinks_to_a_tile
// CHECK-NOT: memref.alloc
// CHECK: scf.parallel {{.*}} to (%c1024)
// CHECK: memref.subview {{.*}} [4, 1024] [1, 1]
// CHECK: memref.alloc() : memref<4096xf32>
// CHECK: linalg.exp
// CHECK: linalg.tanh
// CHECK-NEXT: scf.reduce
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @a_temporary_shrinks_to_a_tile() {
  %x = pdev_exec.argument 0 : !m
  %r = pdev_exec.result 0 : !m
  %y = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%y : !m)
  linalg.tanh ins(%y : !m) outs(%r : !m)
  return
}

// CHECK-LABEL: @a_buffer_that_is_used_later_stays_whole
// CHECK: %[[Y:.*]] = memref.alloc() : memref<4096x1024xf32>
// CHECK: scf.parallel
// CHECK-NOT: memref.alloc
// CHECK: pdev_exec.exchange in(%[[Y]] :
func.func @a_buffer_that_is_used_later_stays_whole() {
  %x = pdev_exec.argument 0 : !m
  %r = pdev_exec.result 0 : !m
  %y = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%y : !m)
  linalg.tanh ins(%y : !m) outs(%r : !m)
  pdev_exec.exchange in(%y : !m) {kind = 6 : i32}
  return
}

// 4099 is prime, so the last three rows follow the loop.
// CHECK-LABEL: @the_rest_is_a_smaller_tile
// CHECK: scf.parallel
// CHECK: scf.reduce
// CHECK: linalg.exp ins(%{{.*}} : memref<3x1024xf32
// CHECK: linalg.tanh ins(%{{.*}} : memref<3x1024xf32
!prime = memref<4099x1024xf32>
func.func @the_rest_is_a_smaller_tile() {
  %x = pdev_exec.argument 0 : !prime
  %r = pdev_exec.result 0 : !prime
  %y = memref.alloc() : !prime
  linalg.exp ins(%x : !prime) outs(%y : !prime)
  linalg.tanh ins(%y : !prime) outs(%r : !prime)
  return
}

// CHECK-LABEL: @what_fits_the_cache_stays
// CHECK-NOT: scf.parallel
// CHECK: return
!small = memref<64x1024xf32>
func.func @what_fits_the_cache_stays() {
  %x = pdev_exec.argument 0 : !small
  %r = pdev_exec.result 0 : !small
  %y = memref.alloc() : !small
  linalg.exp ins(%x : !small) outs(%y : !small)
  linalg.tanh ins(%y : !small) outs(%r : !small)
  return
}

// CHECK-LABEL: @a_transpose_needs_all_rows
// CHECK-NOT: scf.parallel
// CHECK: return
!columns = memref<1024x4096xf32>
func.func @a_transpose_needs_all_rows() {
  %x = pdev_exec.argument 0 : !m
  %r = pdev_exec.result 0 : !columns
  %y = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%y : !m)
  linalg.transpose ins(%y : !m) outs(%r : !columns) permutation = [1, 0]
  return
}

// CHECK-LABEL: @nothing_passes_a_send
// CHECK-NOT: scf.parallel
// CHECK: return
func.func @nothing_passes_a_send() {
  %x = pdev_exec.argument 0 : !m
  %r = pdev_exec.result 0 : !m
  %y = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%y : !m)
  pdev_exec.exchange in(%y : !m) {kind = 6 : i32}
  linalg.tanh ins(%y : !m) outs(%r : !m)
  return
}

// CHECK-LABEL: @buffers_that_may_overlap_stay
// CHECK-NOT: scf.parallel
// CHECK: return
func.func @buffers_that_may_overlap_stay(%x: !m, %r: !m) {
  %y = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%y : !m)
  linalg.tanh ins(%y : !m) outs(%r : !m)
  return
}
