// RUN: pd-opt %s --pdev-normalize --pdev-bufferize-pipeline=target-cpu=:l1=32K:l2=1M | FileCheck %s

!t = tensor<16x16xf32>

// Of four products the last is the result, and the first and third share memory.
// CHECK-LABEL: @reuse() attributes {pdev_exec.arena_bytes = 2048 : i64}
// CHECK-NOT: memref.{{alloc|copy}}
// CHECK: pdev_exec.result 0
// CHECK-NOT: memref.{{alloc|copy}}
func.func @reuse(%x: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !t
  %z = linalg.fill ins(%zero : f32) outs(%empty : !t) -> !t
  %a = linalg.matmul ins(%x, %x : !t, !t) outs(%z : !t) -> !t
  %b = linalg.matmul ins(%a, %a : !t, !t) outs(%z : !t) -> !t
  %c = linalg.matmul ins(%b, %b : !t, !t) outs(%z : !t) -> !t
  %d = linalg.matmul ins(%c, %c : !t, !t) outs(%z : !t) -> !t
  return %d : !t
}

// CHECK-LABEL: @update_in_place() attributes {pdev_exec.arena_bytes = 1024 : i64,
// CHECK-SAME: pdev_exec.deferred = array<i64: 0>
// CHECK: %[[V:.*]] = pdev_exec.argument 0
// CHECK: %[[SUM:.*]] = pdev_exec.arena 0
// CHECK: pdev_exec.exchange in(%{{.*}}) out(%[[SUM]] :
// CHECK-NEXT: pdev_exec.commit
// CHECK-NEXT: linalg.generic {{.*}} outs(%[[V]] :
// CHECK-NOT: memref.copy
func.func @update_in_place(%v: !pdev.variable<!t>, %g: !t) {
  %old = pdev.read_variable %v : !pdev.variable<!t>
  %sum = pdev.all_reduce sum %g groups [[0, 1]] : !t
  %new = arith.subf %old, %sum : !t
  pdev.assign_variable %v, %new : !pdev.variable<!t>
  return
}

// CHECK-LABEL: @dynamic
// CHECK: scf.for
// CHECK-NEXT: pdev_exec.poll
// CHECK-NEXT: %[[R:.*]] = pdev_exec.exchange {{.*}} -> memref<?xf32>
// CHECK-NEXT: memref.dealloc %[[R]]
func.func @dynamic(%count: tensor<index>) {
  %n = tensor.extract %count[] : tensor<index>
  %c1 = arith.constant 1 : index
  scf.for %i = %c1 to %n step %c1 {
    %x = pdev.recv from 1 channel 0 : tensor<?xf32>
  }
  return
}

// CHECK-LABEL: @overwrite_a_dead_input() attributes {pdev_exec.arena_bytes = 0 : i64}
// CHECK: %[[R:.*]] = pdev_exec.result 0
// CHECK-COUNT-2: linalg.generic {{.*}} outs(%[[R]] :
func.func @overwrite_a_dead_input(%x: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !t
  %z = linalg.fill ins(%zero : f32) outs(%empty : !t) -> !t
  %a = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, k)>,
                                        affine_map<(i, j, k) -> (k, j)>,
                                        affine_map<(i, j, k) -> (i, j)>],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %x : !t, !t) outs(%z : !t) {
  ^bb0(%left: f32, %right: f32, %best: f32):
    %path = arith.addf %left, %right : f32
    %next = arith.maximumf %best, %path : f32
    linalg.yield %next : f32
  } -> !t
  %b = math.tanh %a : !t
  return %b : !t
}

// CHECK-LABEL: @rows_in_cache() attributes {pdev_exec.arena_bytes = 0 : i64}
// CHECK: scf.parallel
// CHECK: pdev_exec.scratch {{.*}} : memref<4xf32>
// CHECK: linalg.generic {{.*}} memref<4x1024xf32
// CHECK: scf.reduce
// CHECK-NEXT: }
// CHECK-NEXT: return
!rows = tensor<4096x1024xf32>
func.func @rows_in_cache(%x: !rows) -> !rows {
  %empty = tensor.empty() : !rows
  %r = linalg.softmax dimension(1) ins(%x : !rows) outs(%empty : !rows) -> !rows
  return %r : !rows
}
