// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-localize | FileCheck %s

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
!t = tensor<8xf32>
#split = #pdev.layout<[[x]]>
#partial = #pdev.layout<[[]], partial sum [x]>

// CHECK-LABEL: @a_step_becomes_a_collective
// CHECK-SAME: (%arg0: !pdev.tensor<8xf32, @m, split {{\[}}[x]]>) -> !pdev.tensor<8xf32, @m> {
// CHECK-NEXT: pdev.replicate @m(%arg0) {{.*}} body(%[[PIECE:.*]]: tensor<4xf32>)
// CHECK: %[[E:.*]] = math.exp %[[PIECE]] : tensor<4xf32>
// CHECK-NEXT: %[[ALL:.*]] = pdev.all_gather %[[E]] dim 0 over [x]
// CHECK-NEXT: pdev.yield %[[ALL]]
func.func @a_step_becomes_a_collective(%a: !t {pdev.layout = #split}) -> !t
    attributes {pdev.mesh = @m} {
  %e = math.exp %a {pdev.layouts = [#split]} : !t
  %r = pdev.constrain %e to <[[]]> on @m by all_gather : !t
  return %r : !t
}

// CHECK-LABEL: @joined_all_reduces_become_one
// CHECK: %[[BOTH:.*]] = tensor.concat
// CHECK-NEXT: %[[SUMS:.*]] = pdev.all_reduce sum %[[BOTH]] over [x] {{.*}} : tensor<11xf32>
// CHECK-NEXT: tensor.extract_slice %[[SUMS]][0] [8] [1]
// CHECK-NEXT: tensor.extract_slice %[[SUMS]][8] [3] [1]
// CHECK-NEXT: pdev.yield
func.func @joined_all_reduces_become_one(%a: !t {pdev.layout = #partial},
    %b: tensor<3xf32> {pdev.layout = #partial}) -> (!t, tensor<3xf32>) attributes {pdev.mesh = @m} {
  %p = pdev.constrain %a to <[[]]> on @m by all_reduce joined : !t
  %q = pdev.constrain %b to <[[]]> on @m by all_reduce : tensor<3xf32>
  return %p, %q : !t, tensor<3xf32>
}

// The sum must count the value that it starts from once.
// CHECK-LABEL: @only_the_first_device_keeps_the_start
// CHECK: pdev.device_id over [x]
// CHECK: arith.select
// CHECK: linalg.generic {{.*}}["reduction"]} ins(%{{.*}} : tensor<4xf32>)
// CHECK: pdev.all_reduce sum
#sum = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
func.func @only_the_first_device_keeps_the_start(%a: !t {pdev.layout = #split}, %start: tensor<f32>)
    -> tensor<f32> attributes {pdev.mesh = @m} {
  %own = linalg.generic #sum ins(%a : !t) outs(%start : tensor<f32>)
      attrs = {pdev.layouts = [#pdev.layout<[], partial sum [x]>]} {
  ^bb0(%x: f32, %total: f32):
    %next = arith.addf %total, %x : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  %all = pdev.constrain %own to <[]> on @m by all_reduce : tensor<f32>
  return %all : tensor<f32>
}

// CHECK-LABEL: @a_function_without_a_mesh_stays(%arg0: tensor<8xf32>)
// CHECK-NEXT: math.exp
func.func @a_function_without_a_mesh_stays(%a: !t) -> !t {
  %r = math.exp %a : !t
  return %r : !t
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
func.func @no_step_is_chosen(%a: tensor<8xf32>) attributes {pdev.mesh = @m} {
  // expected-error @below {{does not name the one step}}
  %r = pdev.constrain %a to <[[x]]> on @m : tensor<8xf32>
  return
}

// -----

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
// expected-error @below {{only a function of tensors and variables can be partitioned}}
func.func @scalar(%a: f32) attributes {pdev.mesh = @m} {
  return
}
