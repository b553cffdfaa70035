// REQUIRES: no-gpu
// RUN: pd-compile %s --devices GPU:0 -o %t.pdx
// RUN: not pd-run %t.pdx 2>&1 | FileCheck %s

// CHECK: error: cannot use GPU:0: {{NVIDIA's driver|the driver has 0 GPUs}}
func.func @main() -> tensor<4xf32> {
  %0 = arith.constant dense<1.0> : tensor<4xf32>
  return %0 : tensor<4xf32>
}
