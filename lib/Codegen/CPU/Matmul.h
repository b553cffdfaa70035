//===- Matmul.h - Packed, register-tiled matrix products ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_H

#include "CPU/LoopNest.h"
#include "ParallelDevice/Codegen/CPU/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// A loop nest that adds products of two inputs to its output, `C += A * B`.
struct Matmul {
  static std::optional<Matmul> match(const LoopNest &nest);

  /// Its operands are A, B and C, and its loops the ones around the product.
  LoopNest outer;
  /// C is contiguous along `n`.
  LoopNest::Loop m, n, k;
};

class MatmulEmitter {
public:
  MatmulEmitter(SymbolTable &symbols, const CpuTarget &target)
      : symbols(symbols), target(target) {}

  /// `getScratch` returns a pointer to that many bytes, for the packed
  /// operands.
  void emit(KernelBuilder &builder, const Matmul &matmul,
            function_ref<Value(int64_t bytes)> getScratch);

  /// The function that updates a tile of C. All products share it.
  func::FuncOp getTileKernel(Type element, int64_t rows, int64_t columns);

private:
  SymbolTable &symbols;
  const CpuTarget &target;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_H
