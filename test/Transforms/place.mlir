// RUN: pd-opt %s --pdev-place | FileCheck %s

!t = tensor<4xf32>

// One copy serves both users, and the constant is not sent.
// CHECK-LABEL: @fewest_copies(%arg0: tensor<4xf32> {pdev.device = "CPU:1"})
// CHECK-NEXT: pdev.launch "CPU:1"
// CHECK-NEXT:   arith.constant
// CHECK-NEXT:   arith.addf
// CHECK-NEXT:   %[[E:.*]] = math.exp
// CHECK-NEXT:   pdev.send %[[E]] to "CPU:0" channel 0
// CHECK-NEXT: }
// CHECK-NEXT: pdev.launch "CPU:0"
// CHECK-DAG:    pdev.recv from "CPU:1" channel 0
// CHECK-DAG:    arith.constant
// CHECK-NOT: pdev.recv
func.func @fewest_copies(%x: !t) -> !t {
  %c = arith.constant dense<2.0> : !t
  %a = arith.addf %x, %c {pdev.device = "/cpu:1"} : !t
  %b = math.exp %a : !t
  %d = arith.mulf %b, %c {pdev.device = "CPU:0"} : !t
  %e = arith.subf %b, %d {pdev.device = "/job:localhost/device:CPU:0"} : !t
  return %e : !t
}

// CHECK-LABEL: @the_smaller_operand_moves
// CHECK: pdev.send %arg0 to "CPU:1" channel 0 : tensor<1xf32>
// CHECK-NOT: pdev.send
func.func @the_smaller_operand_moves(%small: tensor<1xf32> {pdev.device = "CPU:0"},
                                     %large: !t {pdev.device = "CPU:1"}) -> tensor<5xf32> {
  %r = tensor.concat dim(0) %small, %large : (tensor<1xf32>, !t) -> tensor<5xf32>
  return %r : tensor<5xf32>
}

// CHECK-LABEL: @copies_stay_out_of_loops
// CHECK: pdev.recv
// CHECK: scf.for
// CHECK-NOT: pdev.recv
// CHECK: return
func.func @copies_stay_out_of_loops(%x: !t {pdev.device = "CPU:0"}, %n: index) -> (!t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x, %b = %x) -> (!t, !t) {
    %here = arith.addf %a, %x {pdev.device = "CPU:0"} : !t
    %there = arith.mulf %b, %x {pdev.device = "CPU:1"} : !t
    scf.yield %here, %there : !t, !t
  }
  return %r#0, %r#1 : !t, !t
}

// CHECK-LABEL: @a_receive_before_its_send
// CHECK-NEXT: pdev.launch "CPU:0"
// CHECK-NEXT:   pdev.send
// CHECK: pdev.launch "CPU:1"
// CHECK-NEXT:   pdev.recv
func.func @a_receive_before_its_send(%x: !t) -> !t {
  %y = pdev.recv from "CPU:0" channel 5 : !t
  pdev.send %x to "CPU:1" channel 5 : !t
  return %y : !t
}
