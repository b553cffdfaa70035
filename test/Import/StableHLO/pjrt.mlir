// RUN: pd-opt %s --pdev-import-stablehlo='pjrt devices=CPU:0,CPU:1 whole-results=1' | FileCheck %s
// RUN: pd-compile %s --pjrt --devices CPU:0,CPU:1 --stop-after=partition -o - | FileCheck %s --check-prefix=SPLIT

// The donor becomes a variable, and the other argument is on every device.
// CHECK: pjrt.aliases = array<i64: 0, -1>
// CHECK: @main(%[[W:.*]]: !pdev.variable<tensor<4xf32>> {pdev.layout = #pdev.layout<{{\[}}[d]]>},
// CHECK-SAME: tensor<4xf32> {pdev.layout = #pdev.layout<[]>}) -> tensor<4xf32>
// CHECK: %[[Y:.*]] = pdev.host_call 7(%[[SUM:.*]]) :
// CHECK: pdev.assign_variable %[[W]], %[[SUM]]
// CHECK: pdev.constrain %[[Y]] to <[]>

// SPLIT: all_gather
// SPLIT: pdev.host_call 7({{.*}}) : (tensor<4xf32>)

sdy.mesh @mesh = <["d"=2]>

func.func @main(%w: tensor<4xf32> {jax.buffer_donor = true, sdy.sharding = #sdy.sharding<@mesh, [{"d"}]>},
                %x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %sum = stablehlo.add %w, %x : tensor<4xf32>
  %y = stablehlo.custom_call @pdev_host_call(%sum) {backend_config = "7", has_side_effect = true} : (tensor<4xf32>) -> tensor<4xf32>
  return %sum, %y : tensor<4xf32>, tensor<4xf32>
}
