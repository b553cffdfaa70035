// RUN: pd-opt %s --pdev-import-pipeline --canonicalize --pdev-cpu-form-contractions \
// RUN:   --pdev-fuse --pdev-recompute-scores --pdev-fuse-epilogues --pdev-form-attention \
// RUN:   | FileCheck %s --implicit-check-not=600x600
// RUN: pd-opt %s --pdev-import-pipeline --canonicalize --pdev-fuse=gpu --pdev-recompute-scores=gpu \
// RUN:   | FileCheck %s --check-prefix=GPU --implicit-check-not=600x600

// GPU: scf.for {{.*}} to %c512
// GPU: tensor<256x600xf32>

// CHECK: pdev_exec.attention {{.*}} score {
// CHECK: arith.mulf
// CHECK: scf.for {{.*}} to %c512
// CHECK: contract {{.*}} outs(%{{.*}} : tensor<128x600xf32>)
// CHECK: scf.yield
// CHECK: contract {{.*}} outs(%{{.*}} : tensor<88x600xf32>)
!t = tensor<600x16xf32>
!s = tensor<600x600xf32>
func.func @main(%q: !t, %k: !t, %v: !t) -> (!t, !t) {
  %scale = "tf.Const"() <{value = dense<0.25> : tensor<f32>}> : () -> tensor<f32>
  %products = "tf.MatMul"(%q, %k) <{transpose_b = true}> : (!t, !t) -> !s
  %scores = "tf.Mul"(%products, %scale) : (!s, tensor<f32>) -> !s
  %weights = "tf.Softmax"(%scores) : (!s) -> !s
  %out = "tf.MatMul"(%weights, %v) : (!s, !t) -> !t
  %gradient = "tf.MatMul"(%weights, %out) <{transpose_a = true}> : (!s, !t) -> !t
  return %out, %gradient : !t, !t
}
