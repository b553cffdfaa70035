// RUN: pd-opt %s --pdev-plan-buffers | FileCheck %s

!m = memref<256xf32>

// A buffer lives from its first use, not from its allocation.
// CHECK-LABEL: @dead_buffers_are_reused
// CHECK-SAME: pdev_exec.arena_bytes = 2048
// CHECK-NEXT: pdev_exec.arena 0
// CHECK-NEXT: pdev_exec.arena 1024
// CHECK-NEXT: pdev_exec.arena 0
func.func @dead_buffers_are_reused(%x: !m) {
  %a = memref.alloc() : !m
  %b = memref.alloc() : !m
  %c = memref.alloc() : !m
  memref.copy %x, %a : !m to !m
  memref.copy %a, %b : !m to !m
  memref.copy %b, %c : !m to !m
  return
}

// CHECK-LABEL: @a_view_keeps_its_buffer_alive
// CHECK-SAME: pdev_exec.arena_bytes = 2048
func.func @a_view_keeps_its_buffer_alive(%x: !m, %y: memref<?xf32>) {
  %a = memref.alloc() : !m
  memref.copy %x, %a : !m to !m
  %view = memref.cast %a : !m to memref<?xf32>
  %b = memref.alloc() : !m
  memref.copy %x, %b : !m to !m
  memref.copy %view, %y : memref<?xf32> to memref<?xf32>
  return
}

// The next iteration reads the outer buffer again.
// CHECK-LABEL: @a_loop_keeps_a_buffer_alive
// CHECK-NEXT: pdev_exec.arena 0
// CHECK: scf.for
// CHECK: pdev_exec.arena 1024
func.func @a_loop_keeps_a_buffer_alive(%x: !m, %n: index) {
  %outer = memref.alloc() : !m
  memref.copy %x, %outer : !m to !m
  scf.for %i = %n to %n step %n {
    memref.copy %outer, %x : !m to !m
    %inner = memref.alloc() : !m
    memref.copy %x, %inner : !m to !m
  }
  return
}

// CHECK-LABEL: @the_largest_comes_first_and_all_are_aligned
// CHECK-SAME: pdev_exec.arena_bytes = 192
// CHECK-NEXT: pdev_exec.arena 128 : memref<3xi8>
// CHECK-NEXT: pdev_exec.arena 0 : memref<65xi8>
func.func @the_largest_comes_first_and_all_are_aligned() {
  %small = memref.alloc() : memref<3xi8>
  %large = memref.alloc() : memref<65xi8>
  pdev_exec.exchange in(%small : memref<3xi8>) out(%large : memref<65xi8>) {kind = 1 : i32}
  return
}

// CHECK-LABEL: @a_tile_takes_its_threads_memory
// CHECK-SAME: pdev_exec.arena_bytes = 0
// CHECK: scf.parallel
// CHECK-NEXT: pdev_exec.scratch 0
func.func @a_tile_takes_its_threads_memory(%x: !m) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %tiles = arith.constant 8 : index
  scf.parallel (%i) = (%zero) to (%tiles) step (%one) {
    %tile = memref.alloc() : !m
    linalg.copy ins(%x : !m) outs(%tile : !m)
  }
  return
}

// CHECK-LABEL: @dynamic_carried_and_returned_buffers_stay
// CHECK-SAME: pdev_exec.arena_bytes = 0
// CHECK-COUNT-3: memref.alloc
func.func @dynamic_carried_and_returned_buffers_stay(%x: !m, %n: index) -> !m {
  %dynamic = memref.alloc(%n) : memref<?xf32>
  %last = scf.for %i = %n to %n step %n iter_args(%old = %x) -> !m {
    %new = memref.alloc() : !m
    memref.copy %old, %new : !m to !m
    scf.yield %new : !m
  }
  %returned = memref.alloc() : !m
  return %returned : !m
}

// CHECK-LABEL: @a_helper_has_no_arena(%arg0: memref<256xf32>) {
// CHECK-NEXT: memref.alloc
func.func private @a_helper_has_no_arena(%x: !m) {
  %a = memref.alloc() : !m
  memref.copy %x, %a : !m to !m
  return
}
