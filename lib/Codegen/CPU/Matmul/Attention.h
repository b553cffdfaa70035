//===- Attention.h - Attention with an online softmax ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_ATTENTION_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_ATTENTION_H

#include "CPU/Matmul/Tile.h"
#include "CPU/WorkShare.h"

namespace mlir::pdev {

/// The loops of a `pdev_exec.attention`, whose sizes are static.
struct Attention {
  static FailureOr<Attention> get(KernelBuilder &builder, exec::AttentionOp op);

  /// As for a `Matmul`.
  Value estimateWork(KernelBuilder &builder, const CpuTarget &target) const;
  int64_t emit(KernelBuilder &builder, WorkShare &share, TileKernels &tiles,
               const CpuTarget &target) const;

  /// The nest's first operands.
  static constexpr size_t q = 0, k = 1, v = 2;

  LoopNest nest;
  LoopNest::Loop query, key, depth, column;
  SmallVector<LoopNest::Loop> batches;
  Block *score = nullptr, *probability = nullptr;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_ATTENTION_H
