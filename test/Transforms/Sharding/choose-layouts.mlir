// RUN: pd-opt %s --pdev-choose-layouts=always | FileCheck %s

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]

// CHECK-LABEL: @large
// CHECK-SAME: pdev.layout = #pdev.layout<{{\[}}[x], []]>
func.func @large(%a: tensor<512x512xf32>) -> tensor<512x512xf32> attributes {pdev.mesh = @m} {
  %r = math.exp %a : tensor<512x512xf32>
  return %r : tensor<512x512xf32>
}

// CHECK-LABEL: @too_small_to_pay_for_a_collective
// CHECK-NOT: [x]
func.func @too_small_to_pay_for_a_collective(%a: tensor<8xf32>) -> tensor<8xf32>
    attributes {pdev.mesh = @m} {
  %r = pdev.scan sum %a axis 0 : tensor<8xf32>
  return %r : tensor<8xf32>
}

// CHECK-LABEL: @gathers_once_for_all_slices
// CHECK: %[[WHOLE:.*]] = pdev.constrain
// CHECK-COUNT-2: tensor.extract_slice %[[WHOLE]]
func.func @gathers_once_for_all_slices(
    %z: tensor<1x1024xf32> {pdev.layout = #pdev.layout<[[], [x]]>})
    -> (tensor<1x512xf32>, tensor<1x512xf32>) attributes {pdev.mesh = @m} {
  %a = tensor.extract_slice %z[0, 0] [1, 512] [1, 1] : tensor<1x1024xf32> to tensor<1x512xf32>
  %b = tensor.extract_slice %z[0, 512] [1, 512] [1, 1] : tensor<1x1024xf32> to tensor<1x512xf32>
  return %a, %b : tensor<1x512xf32>, tensor<1x512xf32>
}
