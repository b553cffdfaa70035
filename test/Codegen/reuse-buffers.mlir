// RUN: pd-opt %s --pdev-reuse-buffers | FileCheck %s

!m = memref<8x8xf32>
#same = affine_map<(i, j) -> (i, j)>
#swapped = affine_map<(i, j) -> (j, i)>
#elementwise = {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
#transposing = {indexing_maps = [#swapped, #same], iterator_types = ["parallel", "parallel"]}

// CHECK-LABEL: @a_dead_input_is_overwritten
// CHECK-NEXT: %[[A:.*]] = memref.alloc
// CHECK-NEXT: linalg.exp
// CHECK-NEXT: linalg.generic {{.*}} outs(%[[A]] :
// CHECK: math.tanh %out
// CHECK: return %[[A]]
func.func @a_dead_input_is_overwritten(%x: !m) -> !m {
  %a = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%a : !m)
  %b = memref.alloc() : !m
  linalg.generic #elementwise ins(%a : !m) outs(%b : !m) {
  ^bb0(%in: f32, %out: f32):
    %y = math.tanh %in : f32
    linalg.yield %y : f32
  }
  return %b : !m
}

// CHECK-LABEL: @an_input_that_is_read_later_stays
// CHECK-COUNT-2: memref.alloc
func.func @an_input_that_is_read_later_stays(%x: !m, %y: !m) -> !m {
  %a = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%a : !m)
  %b = memref.alloc() : !m
  linalg.generic #elementwise ins(%a : !m) outs(%b : !m) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  memref.copy %a, %y : !m to !m
  return %b : !m
}

// CHECK-LABEL: @an_argument_stays
// CHECK-NEXT: %[[B:.*]] = memref.alloc
// CHECK-NEXT: linalg.generic {{.*}} outs(%[[B]] :
func.func @an_argument_stays(%x: !m) -> !m {
  %b = memref.alloc() : !m
  linalg.generic #elementwise ins(%x : !m) outs(%b : !m) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return %b : !m
}

// In place, it would read elements that it has already written.
// CHECK-LABEL: @a_transpose_needs_two_buffers
// CHECK-COUNT-2: memref.alloc
func.func @a_transpose_needs_two_buffers(%x: !m) -> !m {
  %a = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%a : !m)
  %b = memref.alloc() : !m
  linalg.generic #transposing ins(%a : !m) outs(%b : !m) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  }
  return %b : !m
}

// The limit is 64 KiB.
// CHECK-LABEL: @only_a_large_all_reduce_is_in_place
// CHECK: pdev_exec.exchange in(%[[LARGE:[^ ]*]] : memref<16385xf32>) out(%[[LARGE]] :
// CHECK-NEXT: %[[IN:.*]] = memref.alloc
// CHECK-NEXT: %[[OUT:.*]] = memref.alloc
// CHECK-NEXT: pdev_exec.exchange in(%[[IN]] : memref<16384xf32>) out(%[[OUT]] :
!large = memref<16385xf32>
!small = memref<16384xf32>
func.func @only_a_large_all_reduce_is_in_place() -> (!large, !small) {
  %a = memref.alloc() : !large
  %b = memref.alloc() : !large
  pdev_exec.exchange in(%a : !large) out(%b : !large) {kind = 0 : i32}
  %c = memref.alloc() : !small
  %d = memref.alloc() : !small
  pdev_exec.exchange in(%c : !small) out(%d : !small) {kind = 0 : i32}
  return %b, %d : !large, !small
}

!both = memref<16x8xf32>
!top = memref<8x8xf32, strided<[8, 1]>>
!bottom = memref<8x8xf32, strided<[8, 1], offset: 64>>

// CHECK-LABEL: @parts_are_computed_inside_their_concatenation
// CHECK-NEXT: %[[ALL:.*]] = memref.alloc() : memref<16x8xf32>
// CHECK-NEXT: %[[TOP:.*]] = memref.subview %[[ALL]][0, 0]
// CHECK-NEXT: linalg.exp {{.*}} outs(%[[TOP]] :
// CHECK-NEXT: %[[BOTTOM:.*]] = memref.subview %[[ALL]][8, 0]
// CHECK-NEXT: linalg.tanh {{.*}} outs(%[[BOTTOM]] :
// CHECK-NEXT: return
func.func @parts_are_computed_inside_their_concatenation(%x: !m) -> !both {
  %a = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%a : !m)
  %b = memref.alloc() : !m
  linalg.tanh ins(%x : !m) outs(%b : !m)
  %all = memref.alloc() : !both
  %top = memref.subview %all[0, 0] [8, 8] [1, 1] : !both to !top
  memref.copy %a, %top : !m to !top
  %bottom = memref.subview %all[8, 0] [8, 8] [1, 1] : !both to !bottom
  memref.copy %b, %bottom : !m to !bottom
  return %all : !both
}

// CHECK-LABEL: @a_part_that_is_written_again_is_copied
// CHECK: memref.copy
func.func @a_part_that_is_written_again_is_copied(%x: !m) -> !both {
  %a = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%a : !m)
  %all = memref.alloc() : !both
  %top = memref.subview %all[0, 0] [8, 8] [1, 1] : !both to !top
  memref.copy %a, %top : !m to !top
  linalg.tanh ins(%x : !m) outs(%a : !m)
  return %all : !both
}

// CHECK-LABEL: @a_large_pad_fills_only_its_borders
// CHECK-NOT: linalg.fill
// CHECK: %[[BEFORE:.*]] = memref.subview %{{.*}}[0] [1] [1]
// CHECK-NEXT: linalg.fill {{.*}} outs(%[[BEFORE]] :
// CHECK-NEXT: %[[AFTER:.*]] = memref.subview %{{.*}}[4097] [3] [1]
// CHECK-NEXT: linalg.fill {{.*}} outs(%[[AFTER]] :
// CHECK-NEXT: memref.copy %arg0
!middle = memref<4096xf32, strided<[1], offset: 1>>
func.func @a_large_pad_fills_only_its_borders(%x: memref<4096xf32>, %zero: f32) -> memref<4100xf32> {
  %all = memref.alloc() : memref<4100xf32>
  linalg.fill ins(%zero : f32) outs(%all : memref<4100xf32>)
  %middle = memref.subview %all[1] [4096] [1] : memref<4100xf32> to !middle
  memref.copy %x, %middle : memref<4096xf32> to !middle
  return %all : memref<4100xf32>
}

// The fill would overwrite a part that was computed in place before it.
// CHECK-LABEL: @a_small_pad_is_filled_whole
// CHECK: linalg.fill {{.*}} : memref<16x8xf32>)
// CHECK: memref.copy
func.func @a_small_pad_is_filled_whole(%x: !m, %zero: f32) -> !both {
  %a = memref.alloc() : !m
  linalg.exp ins(%x : !m) outs(%a : !m)
  %all = memref.alloc() : !both
  linalg.fill ins(%zero : f32) outs(%all : !both)
  %top = memref.subview %all[0, 0] [8, 8] [1, 1] : !both to !top
  memref.copy %a, %top : !m to !top
  return %all : !both
}
