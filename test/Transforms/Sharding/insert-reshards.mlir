// RUN: pd-opt %s --pdev-split-constants --pdev-propagate-layouts --pdev-insert-reshards \
// RUN:   --pdev-verify-layouts=after=reshards --verify-diagnostics | FileCheck %s

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
!t = tensor<6x6xf32>
#rows = #pdev.layout<[[x], []]>
#columns = #pdev.layout<[[], [x]]>

// CHECK-LABEL: @a_partial_sum_is_combined_once
// CHECK: %[[SUM:.*]] = linalg.generic {{.*}}partial sum [x]
// CHECK: %[[WHOLE:.*]] = pdev.constrain %[[SUM]] to <{{.*}}> on @m {pdev.cause = "the op takes a sum
// CHECK-NEXT: math.exp %[[WHOLE]]
// CHECK-NEXT: math.tanh %[[WHOLE]]
func.func @a_partial_sum_is_combined_once(%a: !t {pdev.layout = #columns},
    %b: !t {pdev.layout = #rows}, %c: !t) -> (!t, !t) attributes {pdev.mesh = @m} {
  %r = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
  %p = math.exp %r : !t
  %q = math.tanh %r : !t
  return %p, %q : !t, !t
}

// CHECK-LABEL: @once_and_outside_the_loop
// CHECK: %[[MOVED:.*]] = pdev.constrain %arg1 to <{{\[}}[x], []]>
// CHECK-NEXT: scf.for
// CHECK-NEXT: arith.addf %{{.*}}, %[[MOVED]]
// CHECK-NEXT: arith.mulf %{{.*}}, %[[MOVED]]
func.func @once_and_outside_the_loop(%a: !t {pdev.layout = #rows},
    %b: !t {pdev.layout = #columns}) -> !t attributes {pdev.mesh = @m} {
  %one = arith.constant 1 : index
  %ten = arith.constant 10 : index
  %r = scf.for %i = %one to %ten step %one iter_args(%sum = %a) -> !t {
    %p = arith.addf %sum, %b : !t
    %q = arith.mulf %p, %b : !t
    scf.yield %q : !t
  }
  return %r : !t
}

// CHECK-LABEL: @inside_the_branch
// CHECK: scf.if
// CHECK-NEXT: pdev.constrain %arg1
// CHECK: else
// CHECK: pdev.constrain %arg1
func.func @inside_the_branch(%a: !t {pdev.layout = #rows}, %b: !t {pdev.layout = #columns},
    %condition: i1) -> !t attributes {pdev.mesh = @m} {
  %p = scf.if %condition -> !t {
    %sum = arith.addf %a, %b : !t
    scf.yield %sum : !t
  } else {
    scf.yield %a : !t
  }
  %q = arith.mulf %p, %b : !t
  return %q : !t
}

// CHECK-LABEL: @no_rule_fits
// CHECK: pdev.constrain %arg0 {{.*}}so the operand is gathered
func.func @no_rule_fits(%a: tensor<6xf32> {pdev.layout = #pdev.layout<[[x]]>}) -> tensor<6xf32>
    attributes {pdev.mesh = @m} {
  // expected-warning @below {{no rule lets pdev.sort keep dimension 0 of its operand split}}
  %values, %positions = pdev.sort %a axis 0 : tensor<6xf32>, tensor<6xi32>
  return %values : tensor<6xf32>
}
