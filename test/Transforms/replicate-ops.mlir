// RUN: pd-opt %s --allow-unregistered-dialect --pdev-replicate-ops | FileCheck %s

pdev.mesh @m <x = 2> devices ["CPU:0", "CPU:1"]
!t = tensor<4xf32>
!p = !pdev.tensor<4xf32, @m, varying [x]>

// CHECK-LABEL: @borders
// CHECK-NEXT: %[[ON:.*]] = pdev.broadcast %arg0
// CHECK-NEXT: %[[R:.*]] = pdev.replicate @m(%[[ON]]) {{.*}} -> !pdev.tensor<4xf32, @m> body(%[[X:.*]]: tensor<4xf32>)
// CHECK-NEXT:   %[[C:.*]] = arith.constant
// CHECK-NEXT:   %[[Y:.*]] = arith.addf %[[X]], %[[C]] : tensor<4xf32>
// CHECK-NEXT:   pdev.yield %[[Y]]
// CHECK-NEXT: }
// CHECK-NEXT: %[[OFF:.*]]:2 = pdev.unpack %[[R]]
// CHECK-NEXT: math.exp %[[OFF]]#1 {pdev.device = "CPU:1"}
func.func @borders(%a: !t) -> !t {
  %c = arith.constant dense<1.0> : !t
  %y = arith.addf %a, %c {pdev.device = @m} : !t
  %z = math.exp %y {pdev.device = "CPU:1"} : !t
  return %z : !t
}

// Nothing is known of such an op, so its result may vary.
// CHECK-LABEL: @unknown_ops
// CHECK-SAME: -> !pdev.tensor<4xf32, @m, varying [x]>
// CHECK: pdev.broadcast %{{.*}} : tensor<f32>
// CHECK: pdev.replicate
// CHECK: tensor.extract
// CHECK-NEXT: "other.noise"
// CHECK-NEXT: "other.scope"
// CHECK-NEXT: "other.end"
func.func @unknown_ops(%scale: f32) -> !t {
  %y = "other.noise"(%scale) {pdev.device = @m} : (f32) -> !t
  %z = "other.scope"() ({
    "other.end"(%y) : (!t) -> ()
  }) : () -> !t
  return %z : !t
}

// CHECK-LABEL: @neighbours_merge
// CHECK: math.sqrt
// CHECK: %[[R:.*]] = pdev.replicate
// CHECK-NEXT:   math.exp
// CHECK-NEXT:   arith.mulf
// CHECK-NOT: pdev.replicate
// CHECK: return %[[R]]
func.func @neighbours_merge(%p: !p, %a: !t) -> !p {
  %x = pdev.to_local %p : !p -> !t
  %y = math.exp %x : !t
  %b = math.sqrt %a : !t
  %z = arith.mulf %y, %b : !t
  %q = pdev.from_local %z : !t -> !p
  return %q : !p
}
