//===- Matmul.h - A contraction as rows, columns and sums -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_MATMUL_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_MATMUL_H

#include "CPU/Matmul/Tile.h"
#include "CPU/WorkShare.h"

namespace mlir::pdev {

/// The loops of a `pdev_exec.contract`, by their roles in `C = A * B`. A
/// convolution's rows and depth are several loops each, so it needs no copy of
/// its windows.
struct Matmul {
  static FailureOr<Matmul> get(KernelBuilder &builder, exec::ContractOp op);

  /// In cycles, roughly.
  Value estimateWork(KernelBuilder &builder, const CpuTarget &target) const;
  /// Returns the bytes of scratch memory that it needs.
  int64_t emit(KernelBuilder &builder, WorkShare &share, TileKernels &tiles,
               const CpuTarget &target) const;

  /// The nest's operands; C is the last.
  static constexpr size_t a = 0, b = 1;

  LoopNest nest;
  Multiplier multiplier;
  /// A stays in place along it. So does a packed B, which moves by panels.
  LoopNest::Loop n;
  /// The two innermost sums; a tile stays in registers through both.
  LoopNest::Loop taps, k;
  /// The loops along which B stays in place, the other sums, and the rest.
  SmallVector<LoopNest::Loop> rows, sums, batches;

  /// As on the op, and the elements between two panels.
  int64_t panel = 0, packedGroup = 1, panelStride = 0;
  bool hasNibbles = false, areNibblesUnsigned = false;
  Block *decode = nullptr;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_MATMUL_H
