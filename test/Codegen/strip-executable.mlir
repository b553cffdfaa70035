// RUN: pd-opt %s --pdev-strip-executable | FileCheck %s

// CHECK: module {
// CHECK-NEXT: func.func @program_0(%arg0: tensor<2xf32>) -> tensor<2xf32> {
// CHECK-NEXT:   pdev.all_reduce sum %arg0 groups {{\[}}[0, 1]]
// CHECK-NEXT:   return
// CHECK-NEXT: }
// CHECK-NEXT: func.func private @helper()
// CHECK-NEXT: }
pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
!p = !pdev.tensor<4xf32, @m, split [[x]]>
pdev.executable "main" : (!p) -> !p devices ["CPU:0", "CPU:1"] programs [@program_0, @program_0]
    arguments [array<i64: 0, 1>] results [array<i64: 0, 1>]

func.func @program_0(%x: tensor<2xf32>) -> tensor<2xf32> {
  %sum = pdev.all_reduce sum %x groups [[0, 1]] : tensor<2xf32>
  return %sum : tensor<2xf32>
}
func.func private @helper()
