// RUN: pd-opt %s --pdev-insert-commit | FileCheck %s

!m = memref<64xf32>

// CHECK-LABEL: @behind_a_check() attributes {pdev_exec.deferred = array<i64: 0>
// CHECK: %[[V:.*]] = pdev_exec.argument 0
// CHECK: pdev.check
// CHECK-NEXT: pdev_exec.exchange
// CHECK-NEXT: pdev_exec.commit
// CHECK-NEXT: memref.copy %{{.*}}, %[[V]]
// CHECK-NEXT: memref.copy %[[V]],
// CHECK-NEXT: return
func.func @behind_a_check() attributes {pdev_exec.written = array<i64: 0>} {
  %v = pdev_exec.argument 0 : !m
  %x = pdev_exec.argument 1 : !m
  %flag = pdev_exec.argument 2 : memref<i1>
  %result = pdev_exec.result 0 : !m
  memref.copy %x, %v : !m to !m
  memref.copy %v, %result : !m to !m
  %ok = memref.load %flag[] : memref<i1>
  pdev.check %ok, "no"
  pdev_exec.exchange in(%x : !m) {kind = 6 : i32}
  return
}

// The write reads a buffer that a receive overwrites next, so it cannot pass that.
// CHECK-LABEL: @source_is_overwritten() attributes {pdev_exec.deferred = array<i64>
// CHECK-NOT: pdev_exec.commit
// CHECK: return
func.func @source_is_overwritten() attributes {pdev_exec.written = array<i64: 0>} {
  %v = pdev_exec.argument 0 : !m
  %buffer = memref.alloc() : !m
  memref.copy %buffer, %v : !m to !m
  pdev_exec.exchange out(%buffer : !m) {kind = 7 : i32}
  return
}

// A send needs the new value of one variable, through a view. The other still moves.
// CHECK-LABEL: @one_is_sent() attributes {pdev_exec.deferred = array<i64: 1>
// CHECK: %[[SENT:.*]] = pdev_exec.argument 0
// CHECK: %[[OTHER:.*]] = pdev_exec.argument 1
// CHECK: memref.copy %{{.*}}, %[[SENT]]
// CHECK-NEXT: pdev_exec.exchange
// CHECK-NEXT: pdev_exec.commit
// CHECK-NEXT: memref.copy %{{.*}}, %[[OTHER]]
func.func @one_is_sent() attributes {pdev_exec.written = array<i64: 0, 1>} {
  %sent = pdev_exec.argument 0 : !m
  %other = pdev_exec.argument 1 : !m
  %x = pdev_exec.argument 2 : !m
  %view = memref.expand_shape %sent [[0, 1]] output_shape [8, 8] : !m into memref<8x8xf32>
  memref.copy %x, %other : !m to !m
  memref.copy %x, %sent : !m to !m
  pdev_exec.exchange in(%view : memref<8x8xf32>) {kind = 6 : i32}
  return
}

// A loop of known length moves, and one that the input bounds does not.
// CHECK-LABEL: @loops() attributes {pdev_exec.deferred = array<i64: 0>
// CHECK: %[[N:.*]] = memref.load
// CHECK-NEXT: scf.for {{.*}} to %[[N]]
// CHECK: pdev_exec.commit
// CHECK-NEXT: scf.for {{.*}} to %c64
func.func @loops() attributes {pdev_exec.written = array<i64: 0, 1>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %zero = arith.constant 0.0 : f32
  %short = pdev_exec.argument 0 : !m
  %long = pdev_exec.argument 1 : !m
  %count = pdev_exec.argument 2 : memref<index>
  %n = memref.load %count[] : memref<index>
  scf.for %i = %c0 to %c64 step %c1 {
    memref.store %zero, %short[%i] : !m
  }
  scf.for %i = %c0 to %n step %c1 {
    memref.store %zero, %long[%c0] : !m
  }
  return
}

// Backing up a counter is cheaper than making all that depends on it uninterruptible.
// CHECK-LABEL: @much_work_follows() attributes {pdev_exec.deferred = array<i64>
// CHECK-NOT: pdev_exec.commit
// CHECK: return
func.func @much_work_follows() attributes {pdev_exec.written = array<i64: 0>} {
  %counter = pdev_exec.argument 0 : memref<f32>
  %x = pdev_exec.argument 1 : memref<f32>
  %result = pdev_exec.result 0 : memref<100000000xf32>
  memref.copy %x, %counter : memref<f32> to memref<f32>
  %value = memref.load %counter[] : memref<f32>
  linalg.fill ins(%value : f32) outs(%result : memref<100000000xf32>)
  return
}
