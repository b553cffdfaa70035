// A compiled program needs neither LLVM nor the compiler.
// RUN: rm -rf %t && mkdir %t && cp %bin/pd-run %t
// RUN: ldd %t/pd-run | FileCheck %s --check-prefix=LIBS --implicit-check-not={{LLVM\|MLIR}}
// RUN: pd-compile - --replicate --devices=CPU:0,CPU:1,CPU:2 -o %t/sum.pdx < %s
// RUN: env PATH=%t %t/pd-run %t/sum.pdx --devices /cpu:5,CPU:5,cpu:7 | FileCheck %s
// RUN: not env PATH=%t %t/pd-run %s 2>&1 | FileCheck %s --check-prefix=SOURCE
// RUN: pd-run %t/sum.pdx --benchmark 3 | FileCheck %s --check-prefix=TIMED

// LIBS: libc.so
// CHECK: result_0.d0: tensor<i64> on CPU:5 = 3
// CHECK: result_0.d2: tensor<i64> on CPU:7 = 3
// SOURCE: error: cannot find pd-compile
// TIMED: {"median_us": {{.*}}, "min_us": {{.*}}, "compile_ms": {{.*}}, "calls": 3, "weights": []}
func.func @main() -> tensor<index> {
  %id = pdev.device_id
  %mine = tensor.from_elements %id : tensor<index>
  %sum = pdev.all_reduce sum %mine : tensor<index>
  return %sum : tensor<index>
}
