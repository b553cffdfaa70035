// RUN: pd-opt %s --pdev-select-entry=function=main --pdev-inline \
// RUN:   --pdev-bind-inputs=types=3xf32,i64 --pdev-specialize | FileCheck %s
// RUN: not pd-opt %s --pdev-select-entry 2>&1 | FileCheck %s --check-prefix=SEVERAL
// RUN: not pd-opt %s --pdev-select-entry=function=again --pdev-inline 2>&1 \
// RUN:   | FileCheck %s --check-prefix=RECURSIVE

// CHECK-NOT: func.func
// CHECK: func.func @main(%arg0: tensor<3xf32>, %arg1: tensor<index>) -> (tensor<?xf32>, tensor<index>)
// CHECK: %[[X:.*]] = tensor.cast %arg0 : tensor<3xf32> to tensor<?xf32>
// CHECK-NEXT: math.exp %[[X]] {pdev.device = "CPU:1"}
// CHECK-NOT: func.func
// SEVERAL: error: the program has several public functions; choose one with --function: main, again
func.func @main(%x: tensor<?xf32>, %n: index) -> (tensor<?xf32>, index) {
  %y = call @exp(%x) {pdev.device = "CPU:1"} : (tensor<?xf32>) -> tensor<?xf32>
  return %y, %n : tensor<?xf32>, index
}

func.func private @exp(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = math.exp %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @again() {
  // RECURSIVE: entry.mlir:[[@LINE+1]]:3: error: recursive call of 'again'
  call @again() : () -> ()
  return
}
