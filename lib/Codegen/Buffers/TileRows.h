//===- TileRows.h - Several kernels, a tile at a time ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_BUFFERS_TILEROWS_H
#define PARALLELDEVICE_LIB_CODEGEN_BUFFERS_TILEROWS_H

#include "Buffers/RowGroup.h"

namespace mlir::pdev {

struct TilePolicy {
  function_ref<bool(const RowKernel &)> admits;
  /// In steps; 0 if the group gains nothing.
  function_ref<int64_t(const RowGroup &)> chooseSize;
  bool entersTiles = false;
  /// With `pdev_exec.independent`.
  bool marksLoops = false;
};

/// Turns groups of kernels into loops over tiles, and returns how many.
unsigned tileRows(Block &block, const TilePolicy &policy);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_BUFFERS_TILEROWS_H
