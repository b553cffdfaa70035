// RUN: pd-opt %s --split-input-file --pdev-distribute-pipeline --pdev-outline-pipeline | FileCheck %s

// Devices with equal shapes share a program, and each program is static.
// CHECK: pdev.executable "shared"
// CHECK-SAME: devices ["CPU:0", "CPU:1", "CPU:2"] programs [@[[SMALL:program_.]], @[[SMALL]], @[[LARGE:program_.]]]
// CHECK-SAME: arguments [array<i64: 2, 0, 1>]
// CHECK: @[[SMALL]](%arg0: tensor<2xf32>) -> tensor<2xf32>
// CHECK: pdev.all_gather %arg0 dim 0 groups {{\[}}[2, 0, 1]]
// CHECK: @[[LARGE]](%arg0: tensor<3xf32>) -> tensor<3xf32>
pdev.mesh @m <x = 3> devices ["CPU:2", "CPU:0", "CPU:1"]
!p = !pdev.tensor<7xf32, @m, split [[x]]>
func.func @shared(%p: !p) -> !p {
  %q = pdev.replicate @m(%p) : (!p) -> !p body(%x: tensor<?xf32>) {
    %all = pdev.all_gather %x dim 0 : tensor<?xf32> -> tensor<7xf32>
    pdev.yield %x : tensor<?xf32>
  }
  return %q : !p
}

// -----

// The condition reaches the other device before either takes a branch.
// CHECK: pdev.executable "branch"
// CHECK: func.func @program_0
// CHECK: pdev.send %{{.*}} to 1 channel [[N:[0-9]+]] : tensor<i1>
// CHECK: scf.if
// CHECK: func.func @program_1
// CHECK: pdev.recv from 0 channel [[N]] : tensor<i1>
// CHECK: scf.if
// CHECK: pdev.send
func.func @branch(%c: tensor<i1> {pdev.device = "CPU:0"}, %x: tensor<f32>) -> tensor<f32> {
  %taken = tensor.extract %c[] : tensor<i1>
  %r = scf.if %taken -> tensor<f32> {
    %a = math.exp %x {pdev.device = "CPU:0"} : tensor<f32>
    scf.yield %a : tensor<f32>
  } else {
    %b = math.log %x {pdev.device = "CPU:1"} : tensor<f32>
    scf.yield %b : tensor<f32>
  }
  return %r : tensor<f32>
}
