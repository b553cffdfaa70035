// RUN: pd-opt %s --pdev-canonicalize | FileCheck %s

// The loop doubles the tensor's size, so it must not get the type that it starts with.
// CHECK-LABEL: func @grows
// CHECK: %[[THREE:.*]] = arith.constant 3 : index
// CHECK: scf.for %{{.*}} to %[[THREE]] {{.*}} -> (tensor<?xf32>)
func.func @grows(%x: tensor<2xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %start = tensor.cast %x : tensor<2xf32> to tensor<?xf32>
  %count = arith.addi %c2, %c1 : index
  %y = scf.for %i = %c0 to %count step %c1 iter_args(%t = %start) -> tensor<?xf32> {
    %twice = tensor.concat dim(0) %t, %t : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %twice : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}
