// RUN: pd-opt %s --split-input-file --pdev-outline-programs | FileCheck %s

// Each device gets its own ops, arguments and results, and knows others by index.
// CHECK-LABEL: pdev.executable "launches"
// CHECK-SAME: devices ["CPU:0", "CPU:1"] programs [@program_0, @program_1]
// CHECK-SAME: arguments [array<i64: 0>] results [array<i64: 1>]
// CHECK-NEXT: func.func @program_0(%arg0: tensor<4xf32>) {
// CHECK-NEXT:   %[[E:.*]] = math.exp %arg0
// CHECK-NEXT:   pdev.send %[[E]] to 1 channel 0
// CHECK-NEXT:   return
// CHECK: func.func @program_1() -> tensor<4xf32> {
// CHECK-NEXT:   %[[R:.*]] = pdev.recv from 0 channel 0
// CHECK-NEXT:   return %[[R]]
// CHECK-NOT: func.func
!t = tensor<4xf32>
func.func @launches(%x: !t {pdev.device = "CPU:0"}) -> !t {
  pdev.launch "CPU:0" {
    %e = math.exp %x : !t
    pdev.send %e to "CPU:1" channel 0 : !t
  }
  %r = pdev.launch "CPU:1" -> !t {
    %y = pdev.recv from "CPU:0" channel 0 : !t
    pdev.yield %y : !t
  }
  return %r : !t
}

// -----

// CHECK-LABEL: pdev.executable "equal_programs_are_shared"
// CHECK-SAME: programs [@program_0, @program_0, @program_0, @program_0]
// CHECK: pdev.all_reduce sum %{{.*}} groups {{\[}}[0, 2], [1, 3]]
// CHECK-NOT: func.func
pdev.mesh @m <x = 2, y = 2> devices ["CPU:0", "CPU:1", "CPU:2", "CPU:3"]
!p = !pdev.tensor<4xf32, @m, varying [x, y]>
func.func @equal_programs_are_shared(%p: !p) -> !p {
  %q = pdev.replicate @m(%p) : (!p) -> !p body(%x: tensor<4xf32>) {
    %sum = pdev.all_reduce sum %x over [x] : tensor<4xf32>
    pdev.yield %sum : tensor<4xf32>
  }
  return %q : !p
}

// -----

// CHECK-LABEL: pdev.executable "uneven_pieces_are_not"
// CHECK-SAME: programs [@program_0, @program_1, @program_1]
// CHECK: @program_0(%arg0: tensor<3xf32>)
// CHECK: @program_1(%arg0: tensor<2xf32>)
pdev.mesh @m <x = 3> devices ["CPU:0", "CPU:1", "CPU:2"]
!p = !pdev.tensor<7xf32, @m, split [[x]]>
func.func @uneven_pieces_are_not(%p: !p) -> !p {
  %q = pdev.replicate @m(%p) : (!p) -> !p body(%x: tensor<?xf32>) {
    pdev.yield %x : tensor<?xf32>
  }
  return %q : !p
}
