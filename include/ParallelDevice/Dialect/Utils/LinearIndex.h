//===- LinearIndex.h - An index as a sum of multiples of loops ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_UTILS_LINEARINDEX_H
#define PARALLELDEVICE_DIALECT_UTILS_LINEARINDEX_H

#include "mlir/IR/AffineExpr.h"

#include <optional>

namespace mlir::pdev {

struct LinearIndex {
  /// Fails if `expr` is null or not linear, or if a coefficient overflows.
  static std::optional<LinearIndex> get(AffineExpr expr, size_t loopCount);

  /// What one iteration of each loop adds.
  SmallVector<int64_t> steps;
  int64_t constant = 0;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_UTILS_LINEARINDEX_H
