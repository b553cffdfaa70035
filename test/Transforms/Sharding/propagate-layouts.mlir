// RUN: pd-opt %s --pdev-split-constants --pdev-propagate-layouts \
// RUN:   --pdev-verify-layouts=after=propagation | FileCheck %s

pdev.mesh @m <x = 2, y = 3> devices ["CPU:0", "CPU:1", "CPU:2", "CPU:3", "CPU:4", "CPU:5"]
!t = tensor<6x6xf32>
#rows = #pdev.layout<[[x], []]>
#columns = #pdev.layout<[[], [y]]>

// CHECK-LABEL: @forwards
// CHECK: linalg.generic
// CHECK-SAME: pdev.layouts = [#pdev.layout<{{\[}}[x], [y]]>]
func.func @forwards(%a: !t {pdev.layout = #rows}, %b: !t {pdev.layout = #columns}, %c: !t) -> !t
    attributes {pdev.mesh = @m} {
  %r = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  return %r : !t
}

// CHECK-LABEL: @backwards
// CHECK-SAME: pdev.layout = #pdev.layout<{{\[}}[], [y]]>
func.func @backwards(%a: !t) -> !t attributes {pdev.mesh = @m} {
  %e = math.exp %a : !t
  %r = pdev.constrain %e to #columns on @m : !t
  return %r : !t
}

// CHECK-LABEL: @a_constant_ties_no_uses_together
// CHECK-DAG: arith.constant {pdev.layouts = [#pdev.layout<{{\[}}[x], []]>]}
// CHECK-DAG: arith.constant {pdev.layouts = [#pdev.layout<{{\[}}[], [y]]>]}
func.func @a_constant_ties_no_uses_together(%a: !t {pdev.layout = #rows},
    %b: !t {pdev.layout = #columns}) -> (!t, !t) attributes {pdev.mesh = @m} {
  %one = arith.constant dense<1.0> : !t
  %p = arith.addf %a, %one : !t
  %q = arith.addf %b, %one : !t
  return %p, %q : !t, !t
}

// CHECK-LABEL: @an_uneven_split_passes_a_reshape_in_blocks
// CHECK: tensor.collapse_shape {{.*}}#pdev.layout<{{\[}}[y] block 6]>
func.func @an_uneven_split_passes_a_reshape_in_blocks(
    %a: tensor<4x6xf32> {pdev.layout = #pdev.layout<[[y], []]>}) -> tensor<24xf32>
    attributes {pdev.mesh = @m} {
  %r = tensor.collapse_shape %a [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  return %r : tensor<24xf32>
}

// CHECK-LABEL: @through_a_loop
// CHECK-SAME: %arg1: tensor<6x6xf32> {pdev.layout = #pdev.layout<{{\[}}[x], []]>}
func.func @through_a_loop(%a: !t {pdev.layout = #rows}, %start: !t) -> !t
    attributes {pdev.mesh = @m} {
  %one = arith.constant 1 : index
  %ten = arith.constant 10 : index
  %r = scf.for %i = %one to %ten step %one iter_args(%sum = %start) -> !t {
    %next = arith.addf %sum, %a : !t
    scf.yield %next : !t
  }
  return %r : !t
}
