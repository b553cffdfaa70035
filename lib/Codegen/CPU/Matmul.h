//===- Matmul.h - Loop nests that multiply matrices -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_H

#include "CPU/MatmulTile.h"
#include "CPU/WorkShare.h"

namespace mlir::pdev {

/// A loop nest that adds products of two inputs to its output, `C += A * B`. A
/// convolution is one too: its rows and its depth are several loops each, so it
/// needs no copy of its windows.
struct Matmul {
  static std::optional<Matmul> match(const LoopNest &nest);

  /// Returns the bytes of scratch memory that it needs.
  int64_t emit(KernelBuilder &builder, WorkShare &share, TileKernels &tiles,
               const CpuTarget &target) const;

  /// The nest's operands; C is the last.
  static constexpr size_t a = 0, b = 1;

  LoopNest nest;
  /// C is contiguous along it, and A stays in place.
  LoopNest::Loop n;
  /// The two innermost sums; a tile stays in registers through both.
  LoopNest::Loop taps, k;
  /// The loops along which B stays in place, the other sums, and the rest.
  SmallVector<LoopNest::Loop> rows, sums, batches;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_H
