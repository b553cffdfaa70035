//===- Staging.h - Copying blocks into the order of a tile ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_STAGING_H
#define PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_STAGING_H

#include "CPU/Matmul/Matmul.h"

namespace mlir::pdev {

/// A block of B, and the rows that it is multiplied with.
struct MatmulBlock {
  /// At row 0 and column 0, and at the block's place in the sums.
  Position corner;
  Segment rows, columns;
  Value taps, depth;
};

/// Copies the block of B to `panels` of `width` columns, decoded and widened.
/// Columns that only fill a vector become zeros.
void stageRight(KernelBuilder &b, const Matmul &matmul,
                const MatmulBlock &block, Value panels, int64_t width,
                int64_t lanes);

/// Copies the rows of A that `row` reads to `strip`, and makes it read that.
void stageLeft(KernelBuilder &b, const Matmul &matmul, TileRow &row,
               Value strip);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_CPU_MATMUL_STAGING_H
