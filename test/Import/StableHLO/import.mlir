// RUN: pd-opt %s --split-input-file --pdev-import-pipeline | FileCheck %s

// CHECK-LABEL: @product(
// CHECK: linalg.contract {{.*}} -> tensor<2x3x5xf32>
func.func @product(%x: tensor<2x3x4xf32>, %y: tensor<2x5x4xf32>) -> tensor<2x3x5xf32> {
  %r = stablehlo.dot_general %x, %y, batching_dims = [0] x [0], contracting_dims = [2] x [2],
      precision = [DEFAULT, HIGHEST] : (tensor<2x3x4xf32>, tensor<2x5x4xf32>) -> tensor<2x3x5xf32>
  return %r : tensor<2x3x5xf32>
}

// -----

// CHECK-LABEL: @running_total(
// CHECK-NEXT: pdev.scan sum %arg0
// CHECK-NEXT: return
func.func @running_total(%x: tensor<1000xf32>) -> tensor<1000xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %r = "stablehlo.reduce_window"(%x, %zero) <{padding = dense<[[999, 0]]> : tensor<1x2xi64>,
                                             window_dimensions = array<i64: 1000>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<1000xf32>, tensor<f32>) -> tensor<1000xf32>
  return %r : tensor<1000xf32>
}

// -----

// CHECK-LABEL: @argmax(
// CHECK: linalg.reduce
// CHECK: arith.maximumf
// CHECK: linalg.reduce
// CHECK: arith.minsi
func.func @argmax(%x: tensor<9xf32>) -> tensor<i32> {
  %places = stablehlo.iota dim = 0 : tensor<9xi32>
  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.reduce(%x init: %least), (%places init: %zero) across dimensions = [0]
      : (tensor<9xf32>, tensor<9xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
   reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i32>, %j: tensor<i32>) {
    %0 = stablehlo.compare GT, %a, %b, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %1 = stablehlo.compare NE, %a, %a, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %2 = stablehlo.or %0, %1 : tensor<i1>
    %3 = stablehlo.compare EQ, %a, %b, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %4 = stablehlo.compare LT, %i, %j, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %5 = stablehlo.and %3, %4 : tensor<i1>
    %6 = stablehlo.or %2, %5 : tensor<i1>
    %7 = stablehlo.select %2, %a, %b : tensor<i1>, tensor<f32>
    %8 = stablehlo.select %6, %i, %j : tensor<i1>, tensor<i32>
    stablehlo.return %7, %8 : tensor<f32>, tensor<i32>
  }
  return %r#1 : tensor<i32>
}

// -----

// CHECK-LABEL: @main(
// CHECK: pdev.top_k
// CHECK-NOT: @slowly
func.func @main(%x: tensor<9xf32>) -> tensor<2xi32> {
  %r:2 = stablehlo.composite "chlo.top_k" %x {composite_attributes = {k = 2 : i64},
      decomposition = @slowly, version = 1 : i32} : (tensor<9xf32>) -> (tensor<2xf32>, tensor<2xi32>)
  return %r#1 : tensor<2xi32>
}
func.func private @slowly(tensor<9xf32>) -> (tensor<2xf32>, tensor<2xi32>)

// -----

// CHECK-LABEL: @complex(
// CHECK-NEXT: pdev.storage_cast %arg0 : tensor<4xcomplex<f32>> to tensor<4xi64>
// CHECK: pdev.storage_cast {{.*}} : tensor<4xi64> to tensor<4xcomplex<f32>>
func.func @complex(%z: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
  %r = stablehlo.negate %z : tensor<4xcomplex<f32>>
  return %r : tensor<4xcomplex<f32>>
}

// -----

// A sub-axis cuts its axis, and the devices keep their order.
// CHECK: pdev.mesh @m <[[MAJOR:.*]] = 2, [[MINOR:.*]] = 2> devices ["CPU:3", "CPU:2", "CPU:1", "CPU:0"]
// CHECK: @shardings(
// CHECK-SAME: pdev.layout = #pdev.layout<{{\[\[}}[[MAJOR]], [[MINOR]]], []]>
// CHECK: pdev.constrain %arg0 to <{{\[\[}}[[MINOR]]], []]> on @m {{.*}}open
sdy.mesh @m = <["x"=4], device_ids=[3, 2, 1, 0]>
func.func @shardings(%x: tensor<8x2xf32> {sdy.sharding = #sdy.sharding<@m, [{"x"}, {}]>})
    -> tensor<8x2xf32> {
  %r = sdy.sharding_constraint %x <@m, [{"x":(2)2}, {?}]> : tensor<8x2xf32>
  return %r : tensor<8x2xf32>
}

// -----

// CHECK-LABEL: @manual(
// CHECK: pdev.manual @m over ["x"]
// CHECK: pdev.all_reduce sum {{.*}} over [x]
sdy.mesh @m = <["x"=2, "y"=2]>
func.func @manual(%x: tensor<8xf32>) -> tensor<4xf32> {
  %r = sdy.manual_computation(%x) in_shardings=[<@m, [{"x", ?}]>] out_shardings=[<@m, [{?}]>]
      manual_axes={"x"} (%piece: tensor<4xf32>) {
    %sum = "stablehlo.all_reduce"(%piece) <{replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>,
        channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, use_global_device_ids}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
    }) : (tensor<4xf32>) -> tensor<4xf32>
    sdy.return %sum : tensor<4xf32>
  } : (tensor<8xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// CHECK-LABEL: @transposed_product(
// CHECK: %[[R:.*]] = linalg.contract {{.*}} -> tensor<5x3xf32>
// CHECK-NEXT: return %[[R]]
func.func @transposed_product(%x: tensor<4x3xf32>, %y: tensor<4x5xf32>) -> tensor<5x3xf32> {
  %p = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0] : (tensor<4x3xf32>, tensor<4x5xf32>) -> tensor<3x5xf32>
  %r = stablehlo.transpose %p, dims = [1, 0] : (tensor<3x5xf32>) -> tensor<5x3xf32>
  return %r : tensor<5x3xf32>
}

// -----

// CHECK-LABEL: @squeezed_batch(
// CHECK: linalg.contract {{.*}} -> tensor<1x3x3xf32>
func.func @squeezed_batch(%x: tensor<1x3x3xf32>) -> tensor<3x3xf32> {
  %m = stablehlo.reshape %x : (tensor<1x3x3xf32>) -> tensor<3x3xf32>
  %r = stablehlo.dot_general %m, %m, contracting_dims = [1] x [0] : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
  return %r : tensor<3x3xf32>
}
