// RUN: pd-opt %s --pdev-normalize --pdev-insert-checks | FileCheck %s --check-prefix=CHECKS
// RUN: pd-opt %s --pdev-promote-variables | FileCheck %s --check-prefix=VALUES
// RUN: pd-opt %s --pdev-lower-structured-ops --canonicalize | FileCheck %s --check-prefix=LOWERED
// RUN: pd-opt %s --pdev-lower-structured-ops=gpu --canonicalize | FileCheck %s --check-prefix=GPU
// RUN: pd-opt %s --pdev-normalize --pdev-fuse | FileCheck %s --check-prefix=FUSED

// CHECKS-LABEL: @divide(%arg0: tensor<?xi8>, %arg1: tensor<?xi8>)
// CHECKS: pdev.check %{{.*}}, "sizes {} and {} must be equal"
// CHECKS: linalg.generic
// CHECKS: pdev.check %{{.*}}, "integer division by zero"
// CHECKS-NEXT: arith.divui
func.func @divide(%x: tensor<?xui8>, %y: tensor<?xi8>) -> tensor<?xi8> {
  %bits = tensor.bitcast %x : tensor<?xui8> to tensor<?xi8>
  %r = arith.divui %bits, %y : tensor<?xi8>
  return %r : tensor<?xi8>
}

!t = tensor<8x8xf32>

// VALUES-LABEL: @assign(%arg0: tensor<8x8xf32>, %arg1: i1, %arg2: tensor<8x8xf32>)
// VALUES-SAME: -> (tensor<8x8xf32> {pdev_exec.updates = 0 : i64})
// VALUES-NEXT: %[[LAST:.*]] = scf.if
// VALUES-NEXT:   scf.yield %arg2
// VALUES-NEXT: else
// VALUES-NEXT:   scf.yield %arg0
// VALUES: return %[[LAST]]
func.func @assign(%v: !pdev.variable<!t>, %c: i1, %x: !t) {
  scf.if %c {
    pdev.assign_variable %v, %x : !pdev.variable<!t>
  }
  return
}

// LOWERED-LABEL: @gather
// LOWERED-NOT: scf.if
// LOWERED: linalg.generic
// LOWERED: arith.minsi
// LOWERED: tensor.extract %arg0
func.func @gather(%x: !t, %at: tensor<3xi32>) -> tensor<3x8xf32> {
  %r = pdev.gather %x[%at] axis 0 : !t, tensor<3xi32> -> tensor<3x8xf32>
  return %r : tensor<3x8xf32>
}

// LOWERED-LABEL: @scatter
// LOWERED: scf.for
// LOWERED: arith.cmpi ult
// LOWERED: scf.if
// LOWERED: linalg.generic
// LOWERED: tensor.insert_slice
func.func @scatter(%x: !t, %at: tensor<8x1xi32>) -> !t {
  %r = pdev.scatter sum %x[%at], %x : !t, tensor<8x1xi32>, !t
  return %r : !t
}

// LOWERED-LABEL: @scan_and_sort
// LOWERED: arith.mulf
// LOWERED: pdev.sort
// GPU-LABEL: @scan_and_sort
// GPU: arith.cmpi ule
// GPU: {pdev_exec.independent}
// GPU-NOT: pdev.sort
func.func @scan_and_sort(%x: !t) -> !t {
  %products = pdev.scan prod %x axis 0 reverse : !t
  %r, %at = pdev.sort %products axis 1 descending : !t, tensor<8x8xi32>
  return %r : !t
}

// FUSED-LABEL: @a_chain_is_one_loop
// FUSED: linalg.generic
// FUSED: math.exp
// FUSED-NEXT: math.tanh
// FUSED-NEXT: arith.mulf
// FUSED-NOT: linalg.generic
// FUSED: return
func.func @a_chain_is_one_loop(%x: !t) -> !t {
  %a = math.exp %x : !t
  %b = math.tanh %a : !t
  %c = arith.mulf %a, %b : !t
  return %c : !t
}

// FUSED-LABEL: @a_matmul_takes_only_the_transpose
// FUSED: math.exp
// FUSED-NEXT: linalg.yield
// FUSED-NEXT: }
// FUSED-NEXT: linalg.generic {{.*}}"reduction"]} ins(%{{.*}}, %arg0 :
func.func @a_matmul_takes_only_the_transpose(%x: !t) -> !t {
  %a = math.exp %x : !t
  %b = linalg.transpose ins(%x : !t) outs(%x : !t) permutation = [1, 0]
  %c = linalg.matmul ins(%a, %b : !t, !t) outs(%x : !t) -> !t
  return %c : !t
}

// FUSED-LABEL: @a_reshape_of_unit_dimensions_is_no_barrier
// FUSED-NOT: tensor.expand_shape
// FUSED: math.exp
// FUSED-NEXT: math.tanh
func.func @a_reshape_of_unit_dimensions_is_no_barrier(%x: !t) -> tensor<8x1x8xf32> {
  %a = math.exp %x : !t
  %b = tensor.expand_shape %a [[0, 1], [2]] output_shape [8, 1, 8] : !t into tensor<8x1x8xf32>
  %c = math.tanh %b : tensor<8x1x8xf32>
  return %c : tensor<8x1x8xf32>
}
