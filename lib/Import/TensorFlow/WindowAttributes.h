//===- WindowAttributes.h - Data formats, strides and padding -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_WINDOWATTRIBUTES_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_WINDOWATTRIBUTES_H

#include "Common/Windows.h"
#include "OpImporter.h"

namespace mlir::pdev::tf {

/// A batch dimension, then the channels before or after the spatial ones.
struct DataFormat {
  /// Reads `data_format`.
  static DataFormat read(OpImporter &op, int64_t numSpatial);

  int64_t getRank() const { return numSpatial + 2; }
  int64_t getChannelDim() const { return isChannelsLast ? numSpatial + 1 : 1; }
  SmallVector<int64_t> getSpatialDims() const;
  LogicalResult require(OpImporter &op, unsigned operand) const {
    return op.requireRank(operand, getRank(), getRank());
  }

  int64_t numSpatial;
  bool isChannelsLast = true;
};

/// `computeInF32` for an op whose first operand lists sizes.
Lowering computeGradientInF32(Lowering lower);

/// Reads `padding` and `explicit_paddings`. No dilations mean ones.
FailureOr<Windows> readWindows(OpImporter &op, ArrayRef<OpFoldResult> extents,
                               ArrayRef<OpFoldResult> sizes,
                               ArrayRef<int64_t> strides,
                               ArrayRef<int64_t> dilations = {});

LogicalResult requireTrivial(OpImporter &op, const Window &window,
                             StringRef dimension);
} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_WINDOWATTRIBUTES_H
