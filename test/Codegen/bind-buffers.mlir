// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-bind-buffers | FileCheck %s

!m = memref<4xf32>

// CHECK-LABEL: @a_result_is_computed_in_place()
// CHECK-NEXT: %[[X:.*]] = pdev_exec.argument 0
// CHECK-NEXT: %[[R:.*]] = pdev_exec.result 0
// CHECK-NEXT: linalg.exp ins(%[[X]] : {{.*}}) outs(%[[R]] :
// CHECK-NEXT: return{{$}}
func.func @a_result_is_computed_in_place(%x: !m) -> !m {
  %y = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%y : !m)
  return %y : !m
}

// Each result needs memory of its own.
// CHECK-LABEL: @an_argument_and_a_repeated_result_are_copied()
// CHECK: %[[X:.*]] = pdev_exec.argument 0
// CHECK: %[[FIRST:.*]] = pdev_exec.result 0
// CHECK: %[[SECOND:.*]] = pdev_exec.result 1
// CHECK-NEXT: memref.copy %[[FIRST]], %[[SECOND]]
// CHECK-NEXT: %[[THIRD:.*]] = pdev_exec.result 2
// CHECK-NEXT: memref.copy %[[X]], %[[THIRD]]
func.func @an_argument_and_a_repeated_result_are_copied(%x: !m) -> (!m, !m, !m) {
  %y = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%y : !m)
  return %y, %y, %x : !m, !m, !m
}

// CHECK-LABEL: @a_dynamic_result_is_allocated()
// CHECK: %[[X:.*]] = pdev_exec.argument 0
// CHECK: %[[SIZE:.*]] = memref.dim %[[X]]
// CHECK-NEXT: %[[R:.*]] = pdev_exec.allocate_result 0(%[[SIZE]])
// CHECK-NEXT: memref.copy %[[X]], %[[R]]
func.func @a_dynamic_result_is_allocated(%x: memref<?xf32>) -> memref<?xf32> {
  return %x : memref<?xf32>
}

// CHECK-LABEL: @an_update_in_place_needs_no_copy()
// CHECK-SAME: pdev_exec.written = array<i64: 1>
// CHECK-NOT: memref.copy
// CHECK: return
func.func @an_update_in_place_needs_no_copy(%x: !m, %v: !m) -> (!m {pdev_exec.updates = 1}) {
  linalg.exp ins(%x : !m) outs(%v : !m)
  return %v : !m
}

// CHECK-LABEL: @a_swap_saves_the_old_values()
// CHECK-DAG: %[[A:.*]] = pdev_exec.argument 0
// CHECK-DAG: %[[B:.*]] = pdev_exec.argument 1
// CHECK: memref.copy %[[B]], %[[OLD_B:[^ ]*]]
// CHECK: memref.copy %[[A]], %[[OLD_A:[^ ]*]]
// CHECK-NEXT: memref.copy %[[OLD_B]], %[[A]]
// CHECK-NEXT: memref.copy %[[OLD_A]], %[[B]]
func.func @a_swap_saves_the_old_values(%a: !m, %b: !m)
    -> (!m {pdev_exec.updates = 0}, !m {pdev_exec.updates = 1}) {
  return %b, %a : !m, !m
}

// CHECK-LABEL: @loops_poll()
// CHECK: scf.for
// CHECK-NEXT: pdev_exec.poll
// CHECK: } do {
// CHECK-NEXT: pdev_exec.poll
func.func @loops_poll(%count: memref<index>, %flag: memref<i1>) {
  %one = arith.constant 1 : index
  %n = memref.load %count[] : memref<index>
  scf.for %i = %one to %n step %one {
  }
  scf.while : () -> () {
    %holds = memref.load %flag[] : memref<i1>
    scf.condition(%holds)
  } do {
    scf.yield
  }
  return
}

// CHECK-LABEL: @a_helper_keeps_its_signature(%arg0: f32) -> f32
func.func private @a_helper_keeps_its_signature(%x: f32) -> f32 {
  return %x : f32
}

// -----

// expected-error @below {{expected one block that takes and returns memrefs}}
func.func @not_bufferized(%x: tensor<4xf32>) {
  return
}
