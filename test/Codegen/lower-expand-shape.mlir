// RUN: pd-opt %s --pdev-lower-expand-shape --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @two_dynamic_sizes_in_a_group
// CHECK-NEXT: %[[BASE:[^,]*]], %{{.*}}, %[[STRIDE:[^ ]*]] = memref.extract_strided_metadata %arg0
// CHECK-NEXT: %[[ROW:.*]] = affine.apply {{.*}}(s0 * s1)>()[%[[STRIDE]], %arg2]
// CHECK: memref.reinterpret_cast %[[BASE]] to offset: [0], sizes: [%arg1, %arg2], strides: [%[[ROW]], 1]
func.func @two_dynamic_sizes_in_a_group(%x: memref<?xf32>, %m: index, %n: index) -> memref<?x?xf32> {
  %y = memref.expand_shape %x [[0, 1]] output_shape [%m, %n] : memref<?xf32> into memref<?x?xf32>
  return %y : memref<?x?xf32>
}

// CHECK-LABEL: @what_the_type_knows_stays_static
// CHECK-NEXT: %{{[^,]*}}, %[[OFFSET:[^,]*]], {{.*}} = memref.extract_strided_metadata
// CHECK: memref.reinterpret_cast {{.*}} offset: [%[[OFFSET]]], sizes: [%arg1, 4], strides: [8, 2]
!flat = memref<?xf32, strided<[2], offset: ?>>
!rows = memref<?x4xf32, strided<[8, 2], offset: ?>>
func.func @what_the_type_knows_stays_static(%x: !flat, %m: index) -> !rows {
  %y = memref.expand_shape %x [[0, 1]] output_shape [%m, 4] : !flat into !rows
  return %y : !rows
}

// CHECK-LABEL: @a_static_one_stays
// CHECK-NEXT: memref.expand_shape
func.func @a_static_one_stays(%x: memref<8xf32>) -> memref<2x4xf32> {
  %y = memref.expand_shape %x [[0, 1]] output_shape [2, 4] : memref<8xf32> into memref<2x4xf32>
  return %y : memref<2x4xf32>
}
