// RUN: pd-opt %s | pd-opt | FileCheck %s
// RUN: pd-opt %s --mlir-print-op-generic | pd-opt | FileCheck %s
// RUN: pd-opt %s --emit-bytecode | pd-opt | FileCheck %s

// CHECK: pdev.mesh @m <x = 2, "y z" = 1> devices ["CPU:0", "/cpu:0"]
pdev.mesh @m <x = 2, "y z" = 1> devices ["CPU:0", "/cpu:0"]

// CHECK-LABEL: @types
func.func private @types(
  // CHECK-SAME: !pdev.tensor<f32, @m>
  !pdev.tensor<f32, @m>,
  // CHECK-SAME: !pdev.tensor<8xi1, @m>
  !pdev.tensor<8xi1, @m, split [[]]>,
  // CHECK-SAME: !pdev.tensor<24x?xf32, @m, split {{\[}}[x] block 6, []], partial max ["y z"]>
  !pdev.tensor<24x?xf32, @m, partial max ["y z"], split [[x] block 6, []]>,
  // CHECK-SAME: !pdev.tensor<*xui8, @m, varying [x, "y z"], components [scalar, 0x4]>
  !pdev.tensor<*xui8, @m, varying ["y z", x], components [scalar, 0x4]>,
  // CHECK-SAME: !pdev.variable<!pdev.tensor<4xf32, @m>>
  !pdev.variable<!pdev.tensor<4xf32, @m>>)

!t = tensor<4xf32>
!varying = !pdev.tensor<?xf32, @m, varying [x, "y z"]>
!split = !pdev.tensor<4xf32, @m, split [[x]]>
!whole = !pdev.tensor<4xf32, @m>

// CHECK-LABEL: @on_and_off
func.func @on_and_off(%a: !t, %b: tensor<1xf32>, %v: !pdev.variable<!whole>) {
  // CHECK: pdev.pack %arg0, %arg1 : (tensor<4xf32>, tensor<1xf32>) -> !pdev.tensor<?xf32
  %p = pdev.pack %a, %b : (!t, tensor<1xf32>) -> !varying
  // CHECK: pdev.unpack %{{.*}} -> (tensor<4xf32>, tensor<?xf32>)
  %c:2 = pdev.unpack %p : (!varying) -> (!t, tensor<?xf32>)
  // CHECK: pdev.broadcast %arg0 : tensor<4xf32> -> !pdev.tensor<4xf32, @m>
  %w = pdev.broadcast %a : !t -> !whole
  // CHECK: pdev.distribute
  %s = pdev.distribute %a : !t -> !split
  // CHECK: pdev.reshard
  %r = pdev.reshard %s : !split -> !whole
  // CHECK: pdev.assemble
  %g = pdev.assemble %s : !split -> !t
  // CHECK: pdev.assign_variable %arg2, %{{.*}} : !pdev.variable<!pdev.tensor<4xf32, @m>>
  pdev.assign_variable %v, %r : !pdev.variable<!whole>
  // CHECK: pdev.read_variable %arg2
  %o = pdev.read_variable %v : !pdev.variable<!whole>
  // CHECK: pdev.replicate @m(%{{.*}}) : {{.*}} body(%{{.*}}: tensor<4xf32>) on [0] {
  // CHECK-NEXT: } body(%{{.*}}: tensor<1xf32>) on [1] {
  pdev.replicate @m(%p) : (!varying) -> () body(%x: !t) on [0] {} body(%x: tensor<1xf32>) on [1] {}
  return
}

// CHECK-LABEL: @communication
func.func @communication(%a: !t, %n: i32) {
  // CHECK: pdev.device_id over [x]
  %id = pdev.device_id over [x]
  // CHECK: pdev.all_reduce sum %arg0 : tensor<4xf32>
  %0 = pdev.all_reduce sum %a : !t
  // CHECK: pdev.all_gather %arg0 dim 0 groups {{\[}}[1, 0]] tag 7 : tensor<4xf32> -> tensor<8xf32>
  %1 = pdev.all_gather %a dim 0 groups [[1, 0]] tag 7 : !t -> tensor<8xf32>
  // CHECK: pdev.reduce_scatter max %arg0 dim 0 over [x] : tensor<4xf32> -> tensor<2xf32>
  %2 = pdev.reduce_scatter max %a dim 0 over [x] : !t -> tensor<2xf32>
  // CHECK: pdev.all_to_all %arg0 split 0 concat 0 :
  %3 = pdev.all_to_all %a split 0 concat 0 : !t -> !t
  // CHECK: pdev.permute %arg0 from [-1, 0] :
  %4 = pdev.permute %a from [-1, 0] : !t
  // CHECK: pdev.broadcast_from %arg0 root 1 :
  %5 = pdev.broadcast_from %a root 1 : !t
  // CHECK: pdev.launch "CPU:1" -> tensor<4xf32> {
  %6 = pdev.launch "CPU:1" -> !t {
    // CHECK: pdev.keyed_all_reduce prod %arg0 size %arg1 group %arg1 instance %arg1 : tensor<4xf32>
    %k = pdev.keyed_all_reduce prod %a size %n group %n instance %n : !t
    // CHECK: pdev.keyed_broadcast_recv size %arg1
    %b = pdev.keyed_broadcast_recv size %n group %n instance %n : !t
    // CHECK: pdev.send %{{.*}} to "CPU:0" channel 3 : tensor<4xf32>
    pdev.send %k to "CPU:0" channel 3 : !t
    pdev.yield %b : !t
  }
  // CHECK: pdev.recv from 1 channel 3 : tensor<4xf32>
  %7 = pdev.recv from 1 channel 3 : !t
  // CHECK: pdev.copy %arg0 to "GPU:0" : tensor<4xf32>
  %8 = pdev.copy %a to "GPU:0" : !t
  return
}

// CHECK-LABEL: @layouts
func.func @layouts(%a: tensor<4x6xf32>, %i: index, %j: index) {
  // CHECK: pdev.constrain %arg0 to <{{\[}}[], [x] block 3]> on @m open [0] : tensor<4x6xf32>
  %0 = pdev.constrain %a to <[[], [x] block 3]> on @m open [0] : tensor<4x6xf32>
  // CHECK: pdev.fetch %arg0 at [%arg1, %arg1] into %0 at [%arg2, %arg1] :
  %1 = pdev.fetch %a at [%i, %i] into %0 at [%j, %i] : tensor<4x6xf32>, tensor<4x6xf32>
  return
}
