// RUN: pd-opt %s --pdev-bufferize | FileCheck %s

!t = tensor<4xf32>

// CHECK-LABEL: @a_variable_is_updated_in_place(%arg0: memref<4xf32>)
// CHECK-NEXT: linalg.exp ins(%arg0 : {{.*}}) outs(%arg0 :
// CHECK-NEXT: return %arg0
func.func @a_variable_is_updated_in_place(%v: !t) -> (!t {pdev_exec.updates = 0}) {
  %empty = tensor.empty() : !t
  %new = linalg.exp ins(%v : !t) outs(%empty : !t) -> !t
  return %new : !t
}

// CHECK-LABEL: @the_old_value_is_still_needed
// CHECK: %[[NEW:.*]] = memref.alloc
// CHECK: linalg.exp ins(%arg0 : {{.*}}) outs(%[[NEW]] :
// CHECK: linalg.add ins(%arg0, %[[NEW]] :
func.func @the_old_value_is_still_needed(%v: !t) -> (!t, !t {pdev_exec.updates = 0}) {
  %empty = tensor.empty() : !t
  %new = linalg.exp ins(%v : !t) outs(%empty : !t) -> !t
  %sum = linalg.add ins(%v, %new : !t, !t) outs(%empty : !t) -> !t
  return %sum, %new : !t, !t
}

// CHECK-LABEL: @other_arguments_are_read_only
// CHECK: %[[COPY:.*]] = memref.alloc
// CHECK-NEXT: memref.copy %arg0, %[[COPY]]
// CHECK-NEXT: memref.store %arg1, %[[COPY]]
func.func @other_arguments_are_read_only(%x: !t, %value: f32, %at: index) -> !t {
  %y = tensor.insert %value into %x[%at] : !t
  return %y : !t
}

// Two fills cost less than one fill and a copy of it.
// CHECK-LABEL: @a_shared_fill_is_repeated
// CHECK-NOT: memref.copy
// CHECK: linalg.fill
// CHECK-NEXT: linalg.matmul
// CHECK-NEXT: memref.alloc
// CHECK-NEXT: linalg.fill
// CHECK-NEXT: linalg.matmul
!square = tensor<4x4xf32>
func.func @a_shared_fill_is_repeated(%a: !square, %b: !square) -> (!square, !square) {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !square
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !square) -> !square
  %p = linalg.matmul ins(%a, %b : !square, !square) outs(%zeros : !square) -> !square
  %q = linalg.matmul ins(%b, %a : !square, !square) outs(%zeros : !square) -> !square
  return %p, %q : !square, !square
}

// CHECK-LABEL: @only_a_large_splat_is_filled
// CHECK: memref.get_global {{.*}} : memref<1024xf32>
// CHECK: linalg.fill {{.*}} : memref<1025xf32>)
func.func @only_a_large_splat_is_filled() -> (tensor<1024xf32>, tensor<1025xf32>) {
  %small = arith.constant dense<1.0> : tensor<1024xf32>
  %large = arith.constant dense<1.0> : tensor<1025xf32>
  return %small, %large : tensor<1024xf32>, tensor<1025xf32>
}

// CHECK-LABEL: @a_tensor_that_sometimes_grows_is_not_copied_in_each_turn
// CHECK: scf.while
// CHECK: scf.if
// CHECK: } else {
// CHECK-NEXT: scf.yield
// CHECK-NOT: memref.copy
// CHECK: return
func.func @a_tensor_that_sometimes_grows_is_not_copied_in_each_turn(%count: index, %x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = tensor.empty(%c1) : tensor<?xf32>
  %last:2 = scf.while (%i = %c0, %list = %first) : (index, tensor<?xf32>) -> (index, tensor<?xf32>) {
    %more = arith.cmpi slt, %i, %count : index
    scf.condition(%more) %i, %list : index, tensor<?xf32>
  } do {
  ^bb0(%i: index, %list: tensor<?xf32>):
    %size = tensor.dim %list, %c0 : tensor<?xf32>
    %full = arith.cmpi eq, %i, %size : index
    %room = scf.if %full -> tensor<?xf32> {
      %double = arith.addi %size, %size : index
      %empty = tensor.empty(%double) : tensor<?xf32>
      %moved = tensor.insert_slice %list into %empty[0] [%size] [1] : tensor<?xf32> into tensor<?xf32>
      scf.yield %moved : tensor<?xf32>
    } else {
      scf.yield %list : tensor<?xf32>
    }
    %longer = tensor.insert %x into %room[%i] : tensor<?xf32>
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %longer : index, tensor<?xf32>
  }
  %r = tensor.extract %last#1[%c0] : tensor<?xf32>
  return %r : f32
}
