// RUN: pd-opt %s --pdev-partition-pipeline --split-input-file --verify-diagnostics | FileCheck %s

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]

// CHECK-LABEL: @top_k_of_all
// CHECK: pdev.all_gather
// CHECK-NOT: pdev.all_gather
// CHECK: pdev.top_k
// CHECK-NOT: pdev.all_gather
func.func @top_k_of_all(%a: tensor<64xf32> {pdev.layout = #pdev.layout<[[x]]>}) -> tensor<64xf32>
    attributes {pdev.mesh = @m} {
  // expected-warning @below {{no rule lets pdev.top_k keep dimension 0 of its operand split}}
  %values, %positions = pdev.top_k %a : tensor<64xf32> -> tensor<64xf32>, tensor<64xi32>
  return %values : tensor<64xf32>
}

// CHECK-LABEL: @top_k_of_few
// CHECK: pdev.top_k {{.*}} tensor<32xf32> -> tensor<4xf32>
func.func @top_k_of_few(%a: tensor<64xf32> {pdev.layout = #pdev.layout<[[x]]>}) -> tensor<4xf32>
    attributes {pdev.mesh = @m} {
  %values, %positions = pdev.top_k %a : tensor<64xf32> -> tensor<4xf32>, tensor<4xi32>
  return %values : tensor<4xf32>
}

// The layouts ask for the first gather, since the product stays split. The sort
// finds the value whole, and still needs it so.
// CHECK-LABEL: @gathered_before
// CHECK: pdev.all_gather
// CHECK-NOT: pdev.all_gather
func.func @gathered_before(%a: tensor<6xf32> {pdev.layout = #pdev.layout<[[x]]>})
    -> (tensor<6x6xf32>, tensor<6xf32>) attributes {pdev.mesh = @m} {
  %empty = tensor.empty() : tensor<6x6xf32>
  %outer = linalg.generic {iterator_types = ["parallel", "parallel"], indexing_maps = [
      affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>]}
      ins(%a, %a : tensor<6xf32>, tensor<6xf32>) outs(%empty : tensor<6x6xf32>) {
  ^bb0(%x: f32, %y: f32, %out: f32):
    %product = arith.mulf %x, %y : f32
    linalg.yield %product : f32
  } -> tensor<6x6xf32>
  // expected-warning @below {{no rule lets pdev.sort keep dimension 0 of its operand split}}
  %values, %positions = pdev.sort %a axis 0 : tensor<6xf32>, tensor<6xi32>
  return %outer, %values : tensor<6x6xf32>, tensor<6xf32>
}

// CHECK-LABEL: @one_value_twice
// CHECK: pdev.all_gather
// CHECK-NOT: pdev.all_gather
func.func @one_value_twice(%a: tensor<6xf32> {pdev.layout = #pdev.layout<[[x]]>},
    %b: tensor<?xf32>) -> tensor<?xf32> attributes {pdev.mesh = @m} {
  // expected-warning @below {{so the operand is gathered}}
  %joined = tensor.concat dim(0) %a, %b, %a
      : (tensor<6xf32>, tensor<?xf32>, tensor<6xf32>) -> tensor<?xf32>
  return %joined : tensor<?xf32>
}

// Each row of the indices spans the whole source.
// CHECK-LABEL: @fetch_of_all
// CHECK: pdev.fetch
func.func @fetch_of_all(%a: tensor<8xf32> {pdev.layout = #pdev.layout<[[x]]>}) -> tensor<2x3xf32>
    attributes {pdev.mesh = @m} {
  %at = arith.constant dense<[[0, 7, 3], [1, 0, 7]]> : tensor<2x3xi32>
  // expected-warning @below {{the op reads all of dimension 0 of a split operand}}
  %picked = pdev.gather %a[%at] axis 0 : tensor<8xf32>, tensor<2x3xi32> -> tensor<2x3xf32>
  return %picked : tensor<2x3xf32>
}

// -----

pdev.mesh @m <x = 2, y = 3> devices ["CPU:0", "CPU:1", "CPU:2", "CPU:3", "CPU:4", "CPU:5"]

// Over x alone the winners would be few. The uneven pieces give one warning.
// CHECK-LABEL: @top_k_of_small_pieces
func.func @top_k_of_small_pieces(%a: tensor<64xf32> {pdev.layout = #pdev.layout<[[x, y]]>})
    -> tensor<11xf32> attributes {pdev.mesh = @m} {
  // expected-warning @below {{pdev.top_k compares 64 of 64 elements across pieces}}
  %values, %positions = pdev.top_k %a : tensor<64xf32> -> tensor<11xf32>, tensor<11xi32>
  return %values : tensor<11xf32>
}
