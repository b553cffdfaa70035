// RUN: pd-opt %s --pdev-merge-replicates | FileCheck %s

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
!t = tensor<4xf32>
!p = !pdev.tensor<4xf32, @m, varying [x]>

// CHECK-LABEL: @through_unpack_and_pack
// CHECK-NEXT: %[[R:.*]]:2 = pdev.replicate @m(%arg0)
// CHECK-NEXT:   %[[E:.*]] = math.exp
// CHECK-NEXT:   math.log %[[E]]
// CHECK: pdev.unpack %[[R]]#0
func.func @through_unpack_and_pack(%p: !p) -> (!p, !t) {
  %q = pdev.replicate @m(%p) : (!p) -> !p body(%x: !t) {
    %y = math.exp %x : !t
    pdev.yield %y : !t
  }
  %a, %b = pdev.unpack %q : (!p) -> (!t, !t)
  %same = pdev.pack %a, %b : (!t, !t) -> !p
  %r = pdev.replicate @m(%same) : (!p) -> !p body(%x: !t) {
    %y = math.log %x : !t
    pdev.yield %y : !t
  }
  return %r, %a : !p, !t
}

// CHECK-LABEL: @a_swap_keeps_them_apart
// CHECK-COUNT-2: pdev.replicate
func.func @a_swap_keeps_them_apart(%p: !p) -> !p {
  %q = pdev.replicate @m(%p) : (!p) -> !p body(%x: !t) {
    pdev.yield %x : !t
  }
  %a, %b = pdev.unpack %q : (!p) -> (!t, !t)
  %swapped = pdev.pack %b, %a : (!t, !t) -> !p
  %r = pdev.replicate @m(%swapped) : (!p) -> !p body(%x: !t) {
    pdev.yield %x : !t
  }
  return %r : !p
}
