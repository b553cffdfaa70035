// RUN: pd-opt %s --split-input-file --pdev-gpu-tile-rows --pdev-gpu-emit-kernels \
// RUN:   --pdev-gpu-move-scalars | FileCheck %s
// RUN: pd-opt %s --split-input-file --pdev-gpu-emit-kernels --pdev-gpu-move-scalars \
// RUN:   --pdev-gpu-outline-kernels | FileCheck %s --check-prefix=OUTLINED

// CHECK-LABEL: func @elementwise
// CHECK: pdev_exec.gpu_launch "elementwise"
// CHECK: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr -> vector<4xf32>
// CHECK: llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>
// OUTLINED-LABEL: func @elementwise
// OUTLINED: pdev_exec.gpu_call "[[KERNEL:.*]]" blocks
// OUTLINED: pdev_exec.gpu_call "[[KERNEL]]" blocks
// OUTLINED: gpu.module
// OUTLINED: func.func @[[KERNEL]]
// OUTLINED-NOT: func.func @elementwise_
func.func @elementwise(%x: memref<4096xf32>, %y: memref<4096xf32>, %z: memref<4096xf32>) {
  linalg.copy ins(%x : memref<4096xf32>) outs(%y : memref<4096xf32>)
  linalg.copy ins(%y : memref<4096xf32>) outs(%z : memref<4096xf32>)
  return
}

// -----

// CHECK-LABEL: func @transpose
// CHECK: pdev_exec.gpu_launch "transpose"
// CHECK: pdev_exec.scratch 0 : memref<1056xf32>
// CHECK: gpu.barrier
// OUTLINED-LABEL: func @transpose
func.func @transpose(%x: memref<100x70xf32>, %y: memref<70x100xf32>) {
  linalg.transpose ins(%x : memref<100x70xf32>) outs(%y : memref<70x100xf32>) permutation = [1, 0]
  return
}

// -----

// One result cannot fill a GPU, so a second kernel joins the blocks' sums.
// CHECK-LABEL: func @sum
// CHECK: pdev_exec.gpu_launch "reduction"
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK: gpu.barrier
// CHECK: pdev_exec.gpu_launch "reduction"
func.func @sum(%x: memref<1000000xf32>, %y: memref<f32>) {
  linalg.reduce { arith.addf } ins(%x : memref<1000000xf32>) outs(%y : memref<f32>) dimensions = [0]
  return
}

// -----

// CHECK-LABEL: func @product
// CHECK-NOT: "elementwise"
// CHECK: pdev_exec.gpu_launch {{.*}}product = array<i32: 1, 9, 11, 0>
// CHECK-NOT: pdev_exec.gpu_launch
func.func @product(%a: memref<64x32xf16>, %b: memref<32x48xf16>, %c: memref<64x48xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<64x48xf32>)
  linalg.matmul ins(%a, %b : memref<64x32xf16>, memref<32x48xf16>) outs(%c : memref<64x48xf32>)
  return
}

// -----

// CHECK-LABEL: func @bias_and_relu
// CHECK-NOT: "elementwise"
// CHECK: pdev_exec.gpu_launch {{.*}}product = array<i32: 3,
// CHECK-NOT: pdev_exec.gpu_launch
func.func @bias_and_relu(%a: memref<8x8xf32>, %bias: memref<8xf32>, %c: memref<8x8xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.matmul ins(%a, %a : memref<8x8xf32>, memref<8x8xf32>) outs(%c : memref<8x8xf32>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
                  iterator_types = ["parallel", "parallel"]}
      ins(%bias : memref<8xf32>) outs(%c : memref<8x8xf32>) {
  ^bb0(%term: f32, %sum: f32):
    %biased = arith.addf %sum, %term : f32
    %positive = arith.maximumf %biased, %zero : f32
    linalg.yield %positive : f32
  }
  return
}

// -----

// Its windows would take 3.7 GB.
// CHECK-LABEL: func @large_convolution
// CHECK: scf.for
// CHECK: memref.alloc() : memref<14450688xf32>
// CHECK: pdev_exec.gpu_launch "product"
func.func @large_convolution(%x: memref<32x226x226x64xf32>, %w: memref<3x3x64x64xf32>,
                             %y: memref<32x224x224x64xf32>) {
  linalg.conv_2d_nhwc_hwcf ins(%x, %w : memref<32x226x226x64xf32>, memref<3x3x64x64xf32>)
                           outs(%y : memref<32x224x224x64xf32>)
  return
}

// -----

// CHECK-LABEL: func @wide_loads
// CHECK: llvm.load {{.*}}alignment = 16{{.*}} vector<4xf32>
// CHECK: gpu.shuffle
func.func @wide_loads(%x: memref<64x4096xf32>, %y: memref<64xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<64x4096xf32>) outs(%y : memref<64xf32>) dimensions = [1]
  return
}

// -----

// The host waits only for the value that decides a branch.
// CHECK-LABEL: func @scalars
// CHECK: %[[FLAG:.*]] = pdev_exec.gpu_read %arg0[]
// CHECK: scf.if %[[FLAG]]
// CHECK-NOT: pdev_exec.gpu_read
// CHECK: pdev_exec.gpu_launch "scalars"
// CHECK: memref.load %arg1[]
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: memref.store
func.func @scalars(%flag: memref<i1>, %x: memref<f32>) {
  %holds = memref.load %flag[] : memref<i1>
  scf.if %holds {
    %value = memref.load %x[] : memref<f32>
    %square = arith.mulf %value, %value : f32
    memref.store %square, %x[] : memref<f32>
  }
  return
}
