// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-cpu-lower-runtime-calls \
// RUN:   | FileCheck %s --implicit-check-not=pdev_exec. --implicit-check-not=pdev.check

// CHECK-LABEL: @cannot_fail(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: !llvm.ptr) -> i32
// CHECK: llvm.getelementptr %arg1
// CHECK: llvm.getelementptr %arg2
// CHECK: memref.copy
// CHECK-NEXT: %[[OK:.*]] = llvm.mlir.constant(0 : i32)
// CHECK-NEXT: return %[[OK]]
// CHECK-NEXT: }
func.func @cannot_fail() {
  %x = pdev_exec.argument 1 : memref<4xf32>
  %r = pdev_exec.result 1 : memref<4xf32>
  memref.copy %x, %r : memref<4xf32> to memref<4xf32>
  return
}

// CHECK-LABEL: @a_helper_keeps_its_signature(%arg0: f32) -> f32
// CHECK-NEXT: return %arg0
func.func private @a_helper_keeps_its_signature(%x: f32) -> f32 {
  return %x : f32
}

// -----

// CHECK-LABEL: @check
// CHECK: llvm.cond_br %false {{.*}}, ^[[GOOD:bb[0-9]+]], ^[[BAD:bb[0-9]+]]
// CHECK: ^[[BAD]]:
// CHECK: llvm.call %{{.*}}(%arg0,
// CHECK-NEXT: llvm.br ^[[FAILURE:bb[0-9]+]]
// CHECK: ^[[FAILURE]]:
// CHECK-NEXT: %[[STATUS:.*]] = llvm.mlir.constant(1 : i32)
// CHECK-NEXT: return %[[STATUS]]
// CHECK: llvm.mlir.global {{.*}}"not positive\00"
func.func @check() {
  %false = arith.constant false
  pdev.check %false, "not positive"
  return
}

// -----

// The runtime allocates, so that it can free what a failed call leaves.
// CHECK-LABEL: @allocation
// CHECK-NOT: memref.alloc
// CHECK: llvm.call %{{.*}}(%arg0, {{.*}} -> !llvm.ptr
// CHECK: llvm.cond_br
// CHECK-NOT: memref.dealloc
// CHECK: llvm.call %{{.*}}(%arg0, {{.*}} -> ()
func.func @allocation() {
  %n = arith.constant 5 : index
  %buffer = memref.alloc(%n) : memref<?xf32>
  memref.dealloc %buffer : memref<?xf32>
  return
}

// -----

// CHECK-LABEL: @poll
// CHECK: llvm.load {{.*}} atomic monotonic
// CHECK: llvm.cond_br
func.func @poll() {
  pdev_exec.poll
  return
}

// -----

// expected-error @below {{run pdev-bind-buffers first}}
func.func @not_bound(%x: memref<f32>) {
  return
}
