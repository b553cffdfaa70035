// DEFINE: %{assign} = pd-opt %s --pdev-read-layouts='mesh=s=2,d=2 shard=0=d,_ pipeline=s microbatches=4' \
// DEFINE:   --pdev-split-constants --pdev-split-batch --pdev-propagate-layouts --pdev-insert-reshards
// RUN: %{assign} --pdev-defer-reductions --pdev-assign-stages > %t.mlir
// RUN: FileCheck %s --check-prefix=STAGES < %t.mlir
// RUN: pd-opt %t.mlir --pdev-choose-collectives --pdev-localize | pd-opt --pdev-schedule-microbatches \
// RUN:   | pd-opt --pdev-verify-schedule | FileCheck %s --check-prefix=SCHEDULE

!rows = tensor<16x4xf32>
!weight = tensor<4x4xf32>
#mk = affine_map<(m, n, k) -> (m, k)>
#km = affine_map<(m, n, k) -> (k, m)>
#kn = affine_map<(m, n, k) -> (k, n)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>

// A step of gradient descent on half the squares of tanh(x @ v) @ w.
func.func @main(%x: !rows, %v: !weight, %w: !weight) -> (!weight, !weight) {
  %rows = arith.constant dense<0.0> : !rows
  %zeros = arith.constant dense<0.0> : !weight
  %z = linalg.matmul ins(%x, %v : !rows, !weight) outs(%rows : !rows) -> !rows
  %h = math.tanh %z : !rows
  %y = linalg.matmul ins(%h, %w : !rows, !weight) outs(%rows : !rows) -> !rows
  %dw = linalg.matmul indexing_maps = [#km, #kn, #mn] ins(%h, %y : !rows, !rows) outs(%zeros : !weight) -> !weight
  %dh = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%y, %w : !rows, !weight) outs(%rows : !rows) -> !rows
  %c = math.cosh %z : !rows
  %half = arith.divf %dh, %c : !rows
  %dz = arith.divf %half, %c : !rows
  %dv = linalg.matmul indexing_maps = [#km, #kn, #mn] ins(%x, %dz : !rows, !rows) outs(%zeros : !weight) -> !weight
  %newV = arith.subf %v, %dv : !weight
  %newW = arith.subf %w, %dw : !weight
  return %newV, %newW : !weight, !weight
}

// STAGES: pdev.mesh @stage0 <s = 1, d = 2> devices ["CPU:0", "CPU:1"] {pdev.layers = array<i64: 1>, pdev.stage = 0
// STAGES: pdev.mesh @stage1 <s = 1, d = 2> devices ["CPU:2", "CPU:3"] {pdev.layers = array<i64: 2>, pdev.stage = 1
// STAGES: scf.for
// STAGES:   pdev.stage 0 ->
// STAGES:     math.tanh
// STAGES:   pdev.stage 1 ->
// STAGES:   pdev.stage 0 backward ->
// STAGES:     math.cosh
// STAGES-NOT: pdev.constrain
// STAGES: } {pdev.layouts = [#pdev.layout<[], partial sum [d]>, #pdev.layout<[], partial sum [d]>], pdev.microbatches = 4
// STAGES: pdev.stage 0 ->
// STAGES:   pdev.constrain
// STAGES:   arith.subf %arg1
// STAGES: pdev.stage 1 ->
// STAGES:   pdev.constrain
// STAGES:   arith.subf %arg2

// SCHEDULE: func.func @main({{.*}}@stage0{{.*}}@stage0{{.*}}@stage1
// SCHEDULE: pdev.replicate @stage0(%arg0, %arg1)
// SCHEDULE:   tensor.empty() : tensor<2x2x4xf32>
// SCHEDULE:   scf.for %[[TICK:.*]] = %c0{{.*}} to %c5
// SCHEDULE:     scf.if
// SCHEDULE:       pdev.mark "forward" %[[TICK]]
// SCHEDULE:       pdev.send {{.*}} to @stage1
// SCHEDULE:     %[[EARLIER:.*]] = arith.subi %[[TICK]], %c1
// SCHEDULE:     scf.if
// SCHEDULE:       pdev.mark "backward" %[[EARLIER]]
// SCHEDULE:       pdev.recv from @stage1
// SCHEDULE:   pdev.all_reduce
// SCHEDULE: pdev.replicate @stage1(%arg2)
// SCHEDULE:   scf.for {{.*}} to %c4
// SCHEDULE-NOT: scf.if
// SCHEDULE:     pdev.recv from @stage0
// SCHEDULE:     pdev.send {{.*}} to @stage0
// SCHEDULE:   pdev.all_reduce
