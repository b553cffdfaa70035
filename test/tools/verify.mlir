// RUN: pd-compile %s --fixed-seeds --emit mlir -o - | FileCheck %s --check-prefix=SEEDS
// RUN: pd-compile %s --rounding-noise --emit mlir -o - | FileCheck %s --check-prefix=NOISE
// RUN: not pd-compile %s --memory-limit 16 --emit mlir -o - 2>&1 | FileCheck %s --check-prefix=LIMIT

// SEEDS: initial [dense<0> : tensor<i64>]
// SEEDS-NOT: pdev.seed
// SEEDS: pdev.assign_variable
// SEEDS-NOT: pdev.seed

// NOISE: initial [dense<0> : tensor<i64>]
// NOISE-COUNT-2: pdev.scan sum
// NOISE-NOT: pdev.scan sum
// NOISE: pdev.scan max
// NOISE-NOT: pdev.scan

// LIMIT: error: a device needs {{[0-9]+}} bytes, and the memory limit is 16
func.func @main(%x: tensor<8xf32>) -> (tensor<8xf32>, i64) {
  %seed = pdev.seed
  %sums = pdev.scan sum %x axis 0 : tensor<8xf32>
  %records = pdev.scan max %sums axis 0 : tensor<8xf32>
  return %records, %seed : tensor<8xf32>, i64
}
