// RUN: pd-opt %s --pdev-refine-results | FileCheck %s

// CHECK-LABEL: @casts_that_hide_sizes_go(%arg0: tensor<4xf32>) -> tensor<4xf32>
// CHECK-NEXT: return %arg0
func.func @casts_that_hide_sizes_go(%x: tensor<4xf32>) -> tensor<*xf32> {
  %ranked = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
  %unranked = tensor.cast %ranked : tensor<?xf32> to tensor<*xf32>
  return %unranked : tensor<*xf32>
}

// CHECK-LABEL: @a_cast_that_adds_a_size_stays({{.*}}) -> tensor<4x?xf32>
// CHECK-NEXT: %[[R:.*]] = tensor.cast
// CHECK-NEXT: return %[[R]]
func.func @a_cast_that_adds_a_size_stays(%x: tensor<?x2xf32>) -> tensor<4x?xf32> {
  %y = tensor.cast %x : tensor<?x2xf32> to tensor<4x?xf32>
  return %y : tensor<4x?xf32>
}

// CHECK-LABEL: @other_users_keep_the_cast({{.*}}) -> (tensor<4xf32>, tensor<?xf32>)
// CHECK-NEXT: %[[Y:.*]] = tensor.cast
// CHECK-NEXT: %[[E:.*]] = math.exp %[[Y]]
// CHECK-NEXT: return %arg0, %[[E]]
func.func @other_users_keep_the_cast(%x: tensor<4xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %y = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
  %e = math.exp %y : tensor<?xf32>
  return %y, %e : tensor<?xf32>, tensor<?xf32>
}

// CHECK-LABEL: @a_helper_keeps_its_signature({{.*}}) -> tensor<?xf32>
func.func private @a_helper_keeps_its_signature(%x: tensor<4xf32>) -> tensor<?xf32> {
  %y = tensor.cast %x : tensor<4xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}
