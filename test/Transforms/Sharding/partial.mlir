// RUN: pd-opt %s --pdev-partition-pipeline | FileCheck %s
// RUN: pd-opt %s --pdev-propagate-layouts --pdev-insert-reshards --pdev-choose-collectives \
// RUN:   --pdev-verify-layouts | FileCheck %s --check-prefix=STEPS
// RUN: not pd-compile %s --function terms_stay_apart -o %t 2>&1 | FileCheck %s --check-prefix=REFUSED

// REFUSED: error: an argument or a result has a partial layout

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
!t = tensor<4xf32>
#terms = #pdev.layout<[], partial sum [x]>

// CHECK-LABEL: @terms_stay_apart(
// CHECK-SAME: -> !pdev.tensor<4xf32, @m, partial sum [x]>
// CHECK-NOT: pdev.all_reduce
func.func @terms_stay_apart(%a: !t {pdev.layout = #terms}, %b: !t {pdev.layout = #terms})
    -> (!t {pdev.layout = #terms}) attributes {pdev.mesh = @m} {
  %e = tensor.empty() : !t
  %r = linalg.add ins(%a, %b : !t, !t) outs(%e : !t) -> !t
  return %r : !t
}

// CHECK-LABEL: @a_result_without_a_layout_is_the_total(
// CHECK-SAME: -> !pdev.tensor<4xf32, @m>
// CHECK: pdev.all_reduce sum
func.func @a_result_without_a_layout_is_the_total(%a: !t {pdev.layout = #terms}) -> !t
    attributes {pdev.mesh = @m} {
  return %a : !t
}

// STEPS-LABEL: @a_whole_value_becomes_the_first_term(
// STEPS-NEXT: by all_gather
// STEPS-NEXT: partial sum [x]> on @m by keep_first
func.func @a_whole_value_becomes_the_first_term(%a: !t {pdev.layout = #pdev.layout<[[x]]>})
    -> (!t {pdev.layout = #terms}) attributes {pdev.mesh = @m} {
  return %a : !t
}

// CHECK-LABEL: @a_manual_region_yields_terms(
// CHECK: pdev.all_reduce sum
func.func @a_manual_region_yields_terms(%a: tensor<8xf32>) -> !t attributes {pdev.mesh = @m} {
  %r = pdev.manual @m over ["x"] (%a) from [#pdev.layout<[[x]]>] to [#terms] : (tensor<8xf32>) -> !t {
  ^bb0(%piece: !t):
    pdev.yield %piece : !t
  }
  return %r : !t
}
