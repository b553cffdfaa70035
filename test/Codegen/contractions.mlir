// REQUIRES: x86_64
// RUN: pd-opt %s --pdev-cpu-form-contractions=target-cpu=x86-64-v4+avx512vnni+avx512bf16 \
// RUN:   --pdev-batch-steps --pdev-fuse --pdev-fuse-epilogues \
// RUN:   --pdev-cpu-pack-weights=target-cpu=x86-64-v4 --pdev-hoist-weights --canonicalize \
// RUN:   | FileCheck %s --check-prefixes=CHECK,DOTS
// RUN: pd-opt %s --pdev-cpu-form-contractions=target-cpu=x86-64-v3 --pdev-batch-steps \
// RUN:   --pdev-fuse --pdev-fuse-epilogues --pdev-cpu-pack-weights=target-cpu=x86-64-v3 \
// RUN:   --pdev-hoist-weights --canonicalize | FileCheck %s --check-prefixes=CHECK,AVX2

!f = tensor<64x64xf32>
!b = tensor<64x64xbf16>
!i = tensor<64x64xi32>
!q = tensor<64x64xi8>

// CHECK-LABEL: func @bf16_is_stored_as_it_is
// DOTS: contract {{.*}}group = 2{{.*}} : tensor<64x64xbf16>, tensor<1x32x64x2xbf16>)
// AVX2: contract {{.*}} : tensor<64x64xf32>, tensor<4x64x16xbf16>)
// CHECK-SAME: outs(%{{.*}} : tensor<64x64xbf16>) epilogue
// CHECK: arith.truncf
func.func @bf16_is_stored_as_it_is(%x: !b, %w: !b {pdev_exec.weight}) -> !b {
  %zeros = arith.constant dense<0.0> : !f
  %y = linalg.matmul ins(%x, %w : !b, !b) outs(%zeros : !f) -> !f
  %empty = tensor.empty() : !b
  %r = linalg.copy ins(%y : !f) outs(%empty : !b) -> !b
  return %r : !b
}

// The sums of the weight's columns are prepared too.
// CHECK-LABEL: func @bytes
// DOTS: contract {{.*}}lhs_unsigned{{.*}} : tensor<64x64xi8>, tensor<1x16x64x4xi8>, tensor<64xi32>)
// AVX2: contract {{.*}} : tensor<64x64xi16>, tensor<4x32x16x2xi8>)
// CHECK-NOT: linalg
// CHECK: return
func.func @bytes(%x: !q, %w: !q {pdev_exec.weight}) -> !i {
  %zeros = arith.constant dense<0> : !i
  %y = linalg.matmul ins(%x, %w : !q, !q) outs(%zeros : !i) -> !i
  return %y : !i
}

// CHECK-LABEL: func @one_row_streams_from_the_weight
// CHECK-NOT: pdev_exec.preparations
// CHECK: contract {{.*}} ins(%arg0, %arg1 :
!row = tensor<1x64xf32>
func.func @one_row_streams_from_the_weight(%x: !row, %w: !f {pdev_exec.weight}) -> !row {
  %zeros = arith.constant dense<0.0> : !row
  %y = linalg.matmul ins(%x, %w : !row, !f) outs(%zeros : !row) -> !row
  return %y : !row
}

// CHECK-LABEL: func @four_bits_are_packed_in_pairs
// DOTS: contract {{.*}}nibbles{{.*}} tensor<1x64x32xi8>)
// AVX2: contract {{.*}}nibbles{{.*}} tensor<4x64x8xi8>)
func.func @four_bits_are_packed_in_pairs(%x: !f, %w: !q {pdev_exec.weight}) -> !f {
  %zeros = arith.constant dense<0.0> : !f
  %empty = tensor.empty() : !q
  %four = arith.constant 4 : i8
  %codes = linalg.map ins(%w : !q) outs(%empty : !q) (%byte: i8, %old: i8) {
    %high = arith.shrsi %byte, %four : i8
    linalg.yield %high : i8
  }
  %y = linalg.matmul ins(%x, %codes : !f, !q) outs(%zeros : !f) -> !f
  return %y : !f
}

// CHECK-LABEL: func @a_product_with_two_users_gets_no_epilogue
// CHECK-NOT: epilogue
// CHECK: math.exp
func.func @a_product_with_two_users_gets_no_epilogue(%x: !f) -> (!f, !f) {
  %zeros = arith.constant dense<0.0> : !f
  %y = linalg.matmul ins(%x, %x : !f, !f) outs(%zeros : !f) -> !f
  %z = linalg.exp ins(%y : !f) outs(%zeros : !f) -> !f
  return %y, %z : !f, !f
}

// CHECK-LABEL: func @a_loop_of_unknown_length_keeps_its_steps
// CHECK-NOT: contract
// CHECK: scf.for
// CHECK: contract
!steps = tensor<9x1x64xf32>
func.func @a_loop_of_unknown_length_keeps_its_steps(%x: !steps, %w: !f, %n: index) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0.0> : !row
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%h = %zeros) -> !row {
    %step = tensor.extract_slice %x[%i, 0, 0] [1, 1, 64] [1, 1, 1] : !steps to !row
    %y = linalg.matmul ins(%step, %w : !row, !f) outs(%zeros : !row) -> !row
    scf.yield %y : !row
  }
  return %last : !row
}

// CHECK-LABEL: func @widened_steps_leave_their_loop
// CHECK: contract {{.*}} -> tensor<9x1x64xf32>
// CHECK: scf.for
// CHECK-NOT: contract
// CHECK: return
!halves = tensor<9x1x64xbf16>
func.func @widened_steps_leave_their_loop(%x: !halves, %w: !f) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %zeros = arith.constant dense<0.0> : !row
  %last = scf.for %i = %c0 to %c9 step %c1 iter_args(%h = %zeros) -> !row {
    %step = tensor.extract_slice %x[%i, 0, 0] [1, 1, 64] [1, 1, 1] : !halves to tensor<1x64xbf16>
    %y = linalg.matmul ins(%step, %w : tensor<1x64xbf16>, !f) outs(%zeros : !row) -> !row
    %next = arith.addf %h, %y : !row
    scf.yield %next : !row
  }
  return %last : !row
}

// A division that a branch guards must not run early.
// CHECK-LABEL: func @only_harmless_ops_leave_a_branch
// CHECK-NOT: pdev_exec.preparations
// CHECK: arith.divsi
func.func @only_harmless_ops_leave_a_branch(%x: !i, %w: !i {pdev_exec.weight}, %c: i1) -> !i {
  %r = scf.if %c -> !i {
    %empty = tensor.empty() : !i
    %quotient = linalg.div ins(%w, %w : !i, !i) outs(%empty : !i) -> !i
    %y = linalg.matmul ins(%quotient, %x : !i, !i) outs(%x : !i) -> !i
    scf.yield %y : !i
  } else {
    scf.yield %x : !i
  }
  return %r : !i
}

// CHECK-LABEL: func @a_result_of_weights_alone_is_computed_from_packed_ones
// CHECK: contract {{.*}}panel =
func.func @a_result_of_weights_alone_is_computed_from_packed_ones(
    %x: !f {pdev_exec.weight}, %w: !f {pdev_exec.weight}) -> !f {
  %zeros = arith.constant dense<0.0> : !f
  %y = linalg.matmul ins(%x, %w : !f, !f) outs(%zeros : !f) -> !f
  %r = linalg.add ins(%y, %w : !f, !f) outs(%zeros : !f) -> !f
  return %r : !f
}

// CHECK-LABEL: func @reshaped_steps_leave_their_loop
// CHECK: contract {{.*}} -> tensor<9x1x64xf32>
// CHECK: scf.for
// CHECK-NOT: contract
// CHECK: return
func.func @reshaped_steps_leave_their_loop(%x: tensor<9x1x64xf32>, %w: !f) -> !row {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %zeros = arith.constant dense<0.0> : !row
  %last = scf.for %i = %c0 to %c9 step %c1 iter_args(%h = %zeros) -> !row {
    %slice = tensor.extract_slice %x[%i, 0, 0] [1, 1, 64] [1, 1, 1] : tensor<9x1x64xf32> to tensor<1x1x64xf32>
    %step = tensor.collapse_shape %slice [[0, 1], [2]] : tensor<1x1x64xf32> into !row
    %y = linalg.matmul ins(%step, %w : !row, !f) outs(%zeros : !row) -> !row
    %next = arith.addf %h, %y : !row
    scf.yield %next : !row
  }
  return %last : !row
}
