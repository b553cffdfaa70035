// RUN: pd-opt %s --pdev-choose-collectives --pdev-verify-layouts | FileCheck %s

pdev.mesh @m <x = 2, y = 2> devices ["CPU:0", "CPU:1", "CPU:2", "CPU:3"]
!t = tensor<8x8xf32>

// CHECK-LABEL: @the_least_that_moves
// CHECK-NEXT: by slice
// CHECK-NEXT: by permute
// CHECK-NEXT: by all_to_all
// CHECK-NEXT: by all_gather
// CHECK-NEXT: return
func.func @the_least_that_moves(%a: !t {pdev.layout = #pdev.layout<[[x], []]>}) -> (!t, !t, !t, !t)
    attributes {pdev.mesh = @m} {
  %0 = pdev.constrain %a to <[[x], [y]]> on @m : !t
  %1 = pdev.constrain %a to <[[y], []]> on @m : !t
  %2 = pdev.constrain %a to <[[], [x]]> on @m : !t
  %3 = pdev.constrain %a to <[[], []]> on @m : !t
  return %0, %1, %2, %3 : !t, !t, !t, !t
}

#partial = #pdev.layout<[[], []], partial sum [x]>

// CHECK-LABEL: @a_sum_that_ends_up_split
// CHECK-NEXT: by slice
// CHECK-NEXT: by reduce_scatter
// CHECK-NEXT: return
func.func @a_sum_that_ends_up_split(%a: !t {pdev.layout = #partial}) -> !t
    attributes {pdev.mesh = @m} {
  %0 = pdev.constrain %a to <[[x], [y]]> on @m : !t
  return %0 : !t
}

// CHECK-LABEL: @small_sums_travel_together
// CHECK-NEXT: by all_reduce joined
// CHECK-NEXT: by all_reduce :
// CHECK-NEXT: math.exp
func.func @small_sums_travel_together(%a: !t {pdev.layout = #partial},
    %b: !t {pdev.layout = #partial}) -> (!t, !t) attributes {pdev.mesh = @m} {
  %0 = pdev.constrain %a to <[[], []]> on @m : !t
  %1 = math.exp %0 : !t
  %2 = pdev.constrain %b to <[[], []]> on @m : !t
  return %1, %2 : !t, !t
}
