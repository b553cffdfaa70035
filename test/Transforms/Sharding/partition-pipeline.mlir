// RUN: pd-opt %s --pdev-partition-pipeline | FileCheck %s

pdev.mesh @m <x = 3> devices ["CPU:0", "CPU:1", "CPU:2"]
#split = #pdev.layout<[[x]]>

// CHECK-LABEL: @equal_pieces_share_a_body
// CHECK-SAME: (%arg0: !pdev.tensor<6xf32, @m, split {{\[}}[x]]>)
// CHECK: pdev.replicate @m(%arg0)
// CHECK-SAME: body(%{{.*}}: tensor<2xf32>)
// CHECK-NOT: body
func.func @equal_pieces_share_a_body(%a: tensor<6xf32> {pdev.layout = #split}) -> tensor<6xf32>
    attributes {pdev.mesh = @m} {
  %r = math.exp %a : tensor<6xf32>
  return %r : tensor<6xf32>
}

// CHECK-LABEL: @uneven_pieces_are_not_padded
// CHECK: on [0]
// CHECK: tensor<3xf32>
// CHECK: on [1, 2]
// CHECK: tensor<2xf32>
func.func @uneven_pieces_are_not_padded(%a: tensor<7xf32> {pdev.layout = #split}) -> tensor<7xf32>
    attributes {pdev.mesh = @m} {
  %r = math.exp %a : tensor<7xf32>
  return %r : tensor<7xf32>
}

// CHECK-LABEL: @a_slice_fetches_across_pieces
// CHECK: pdev.device_id over [x]
// CHECK: pdev.fetch {{.*}} over [x] {pdev.bytes = 8 {{.*}} : tensor<4xf32>, tensor<3xf32>
func.func @a_slice_fetches_across_pieces(%a: tensor<12xf32> {pdev.layout = #split})
    -> tensor<9xf32> attributes {pdev.mesh = @m} {
  %r = tensor.extract_slice %a[0] [9] [1] : tensor<12xf32> to tensor<9xf32>
  return %r : tensor<9xf32>
}
