// RUN: pd-opt %s --pdev-gpu-lower-kernel-ops | FileCheck %s

// CHECK-LABEL: gpu.module @can_fail
gpu.module @can_fail {
  // The first thread to fail stores the check's site, a count and the value.
  // CHECK-LABEL: @check
  // CHECK: cf.cond_br %arg1, ^{{.*}}, ^[[FAILED:bb[0-9]+]]
  // CHECK: ^[[FAILED]]:
  // CHECK: llvm.atomicrmw xchg
  // CHECK: llvm.store %arg2,
  // CHECK-COUNT-2: llvm.store
  // CHECK-NEXT: return
  func.func @check(%status: !llvm.ptr, %ok: i1, %site: i64, %value: i32) {
    pdev.check %ok, "{}{}"(%site, %value) : i64, i32
    return
  }

  // CHECK-LABEL: @poll
  // CHECK: llvm.load volatile
  // CHECK: cf.cond_br
  // CHECK-NOT: pdev_exec.poll
  func.func @poll(%status: !llvm.ptr) {
    pdev_exec.poll
    return
  }

  // CHECK-LABEL: @returns_at_once_after_a_failure
  // CHECK: llvm.load
  // CHECK: cf.cond_br
  // CHECK: memref.store
  func.func @returns_at_once_after_a_failure(%status: !llvm.ptr, %x: f32, %y: memref<f32>) {
    memref.store %x, %y[] : memref<f32>
    return
  }

  // CHECK-LABEL: @a_helper_has_no_status
  // CHECK-NEXT: math.sin
  // CHECK-NEXT: math.cos
  // CHECK-NEXT: return
  func.func private @a_helper_has_no_status(%x: f32) -> (f32, f32) {
    %sin, %cos = math.sincos %x : f32
    return %sin, %cos : f32, f32
  }
}

// CHECK-LABEL: gpu.module @cannot_fail
// CHECK-NEXT: llvm.mlir.global external @pdev_shared() {addr_space = 3
gpu.module @cannot_fail {
  // CHECK-LABEL: @scratch
  // CHECK-NEXT: llvm.mlir.addressof @pdev_shared
  // CHECK-NEXT: llvm.addrspacecast
  // CHECK-NEXT: llvm.getelementptr %{{.*}}[64]
  // CHECK-NOT: cf.cond_br
  // CHECK: memref.store
  func.func @scratch(%status: !llvm.ptr, %x: f32) {
    %shared = pdev_exec.scratch 64 : memref<f32>
    memref.store %x, %shared[] : memref<f32>
    return
  }
}
