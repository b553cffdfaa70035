// RUN: pd-opt %s --split-input-file --verify-diagnostics --pdev-split-constants --pdev-split-batch | FileCheck %s

pdev.mesh @m <x = 1> devices ["CPU:0"]

// The start of the sum counts once, and the update follows both loops.
// CHECK-LABEL: @uneven
// CHECK: %[[OLD:.*]] = pdev.read_variable
// CHECK: %[[FIRST:.*]] = scf.for
// CHECK:   tensor.extract_slice {{.*}} to tensor<3x4xf32>
// CHECK: %[[SECOND:.*]] = scf.for {{.*}} = %[[FIRST]])
// CHECK:   tensor.extract_slice {{.*}} to tensor<2x4xf32>
// CHECK: %[[NEW:.*]] = linalg.generic {{.*}} ins(%[[OLD]], %[[SECOND]] :
// CHECK: pdev.assign_variable %{{.*}}, %[[NEW]]
func.func @uneven(%x: tensor<10x4xf32>, %v: !pdev.variable<tensor<4xf32>>)
    attributes {pdev.mesh = @m, pdev.microbatches = 4} {
  %old = pdev.read_variable %v : !pdev.variable<tensor<4xf32>>
  %new = linalg.reduce { arith.addf } ins(%x : tensor<10x4xf32>)
      outs(%old : tensor<4xf32>) dimensions = [0]
  pdev.assign_variable %v, %new : !pdev.variable<tensor<4xf32>>
  return
}

// A total of the inputs alone goes first, and there are no more pieces than rows.
// CHECK-LABEL: @divisor
// CHECK-SAME: pdev.microbatches = 4
// CHECK: linalg.generic {{.*}}"reduction"{{.*}} ins(%arg0 : tensor<4xf32>)
// CHECK: scf.for
// CHECK:   arith.divf {{.*}} : tensor<1xf32>
// CHECK:   arith.maximumf
func.func @divisor(%x: tensor<4xf32>) -> tensor<f32>
    attributes {pdev.mesh = @m, pdev.microbatches = 9} {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<4xf32>)
      outs(%zero : tensor<f32>) dimensions = [0]
  %empty = tensor.empty() : tensor<4xf32>
  %sums = linalg.broadcast ins(%sum : tensor<f32>) outs(%empty : tensor<4xf32>) dimensions = [0]
  %shares = arith.divf %x, %sums : tensor<4xf32>
  %most = linalg.reduce { arith.maximumf } ins(%shares : tensor<4xf32>)
      outs(%zero : tensor<f32>) dimensions = [0]
  return %most : tensor<f32>
}

// -----

pdev.mesh @m <x = 1> devices ["CPU:0"]
!t = tensor<4x4xf32>

// expected-note @below {{the batch is argument 0, unless --batch names others}}
func.func @running_total(%x: !t, %w: !t) -> !t
    attributes {pdev.mesh = @m, pdev.microbatches = 2} {
  %zeros = arith.constant dense<0.0> : !t
  %h = linalg.matmul ins(%x, %w : !t, !t) outs(%zeros : !t) -> !t
  // expected-error @below {{this op needs all rows of the batch at once}}
  %totals = pdev.scan sum %h axis 0 : !t
  // expected-note @below {{the batch goes on from its result here}}
  %y = linalg.matmul ins(%totals, %w : !t, !t) outs(%zeros : !t) -> !t
  return %y : !t
}

// -----

pdev.mesh @m <x = 1> devices ["CPU:0"]

// expected-error @below {{the batch is argument 1, but that has 3 rows, and argument 0 has 4}}
func.func @unequal(%x: tensor<4xf32> {pdev.batch}, %y: tensor<3xf32> {pdev.batch})
    attributes {pdev.mesh = @m, pdev.microbatches = 2} {
  return
}

// -----

pdev.mesh @a <x = 1> devices ["CPU:0"]
pdev.mesh @b <x = 1> devices ["CPU:1"]
!t = tensor<4xf32>

// CHECK-LABEL: @conditional_update
// CHECK-NOT: scf.if
// CHECK: %[[OLD:.*]] = pdev.read_variable %arg1
// CHECK: %[[CHOSEN:.*]] = linalg.generic {{.*}} ins(%arg3, %[[OLD]] :
// CHECK:   arith.select %arg0
// CHECK: pdev.assign_variable %arg1, %[[CHOSEN]]
// CHECK: pdev.assign_variable %arg2
func.func @conditional_update(%c: i1, %v: !pdev.variable<!t>, %w: !pdev.variable<!t>, %new: !t)
    attributes {pdev.mesh = @a, pdev.stages = [@a, @b]} {
  scf.if %c {
    pdev.assign_variable %v, %new : !pdev.variable<!t>
    pdev.assign_variable %w, %new : !pdev.variable<!t>
  }
  return
}
