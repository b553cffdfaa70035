// REQUIRES: x86_64
// RUN: pd-compile %s --target-cpu x86-64-v4 --emit llvm -o - | FileCheck %s -DW=16 -DISA=e
// RUN: pd-compile %s --target-cpu haswell --emit llvm -o - | FileCheck %s -DW=8 -DISA=d
// RUN: pd-compile %s --target-cpu x86-64-v4 --emit llvm -o - | llc \
// RUN:   | FileCheck %s --check-prefix=AVX512
// RUN: pd-opt %s --pdev-normalize --pdev-bufferize-pipeline --pdev-cpu-emit-kernels \
// RUN:   --pdev-cpu-expand-math=target-cpu=x86-64 | FileCheck %s --check-prefix=SSE

// CHECK: define {{.*}}i32 @program_0(ptr {{.*}}, ptr {{.*}}, ptr {{.*}})
// CHECK-DAG: @llvm.fmuladd.v[[W]]f32
// CHECK-DAG: call <[[W]] x float> @_ZGV[[ISA]]N[[W]]v_sinf
// CHECK-DAG: @llvm.vector.reduce.fadd
// CHECK-NOT: {{malloc|abort|expf}}

// The 24 accumulators of a tile stay in registers.
// AVX512-LABEL: tile_6x64xf32{{.*}}:
// AVX512-NOT: {{zmm.*Spill}}
// AVX512-COUNT-24: vfmadd{{.*}}zmm
// AVX512-NOT: {{zmm.*Spill}}
// AVX512: .Lfunc_end

// SSE: call @_ZGVbN4v_expf
!t = tensor<96x128xf32>
func.func @main(%a: !t, %b: tensor<128x128xf32>, %sums: tensor<96xf32>) -> tensor<96xf32> {
  %c = linalg.matmul ins(%a, %b : !t, tensor<128x128xf32>) outs(%a : !t) -> !t
  %d = math.exp %c : !t
  %e = math.sin %d : !t
  %r = linalg.reduce { arith.addf } ins(%e : !t) outs(%sums : tensor<96xf32>) dimensions = [1]
  return %r : tensor<96xf32>
}
