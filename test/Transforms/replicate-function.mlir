// RUN: pd-opt %s --pdev-replicate-function=devices=CPU:3,CPU:1 | FileCheck %s
// RUN: pd-opt %s --pdev-replicate-function='count=2 unpacked broadcast=1' \
// RUN:   | FileCheck %s --check-prefix=UNPACKED
// RUN: pd-opt %s --pdev-import-pipeline='types=5xf32|0xf32|5xf32,f32 replicate' \
// RUN:   --pdev-replicate-function=count=3 | FileCheck %s --check-prefix=VARIANTS

// CHECK: pdev.mesh @replicas <replica = 2> devices ["CPU:3", "CPU:1"]
// CHECK: func.func @main(%arg0: !pdev.tensor<?xf32, @replicas, varying [replica]>,
// CHECK-NEXT: pdev.replicate @replicas(%arg0, %arg1)
// CHECK-NEXT: math.exp

// UNPACKED: @main(%arg0: tensor<?xf32>, %arg1: tensor<?xf32>, %arg2: tensor<f32>) -> (tensor<?xf32>, tensor<?xf32>)
// UNPACKED-NEXT: pdev.pack %arg0, %arg1
// UNPACKED-NEXT: pdev.broadcast %arg2
// UNPACKED-NEXT: pdev.replicate
// UNPACKED: pdev.unpack

// VARIANTS: @main(%arg0: !pdev.tensor<?xf32, @replicas, varying [replica], components [5, 0, 5]>
// VARIANTS: body(%{{.*}}: tensor<5xf32>, %{{.*}}: tensor<f32>) on [0, 2]
// VARIANTS: body(%{{.*}}: tensor<0xf32>, %{{.*}}: tensor<f32>) on [1]
// VARIANTS-NOT: func.func
func.func @main(%x: tensor<?xf32>, %unused: tensor<f32>) -> tensor<?xf32> {
  %y = math.exp %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
