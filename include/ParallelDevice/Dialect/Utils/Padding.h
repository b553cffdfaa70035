//===- Padding.h - Padding, cropping and dilating -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_UTILS_PADDING_H
#define PARALLELDEVICE_DIALECT_UTILS_PADDING_H

#include "mlir/IR/Builders.h"

namespace mlir::pdev {

/// What happens to one dimension: its elements are spread `dilation` apart, and
/// then its ends are extended, or cropped by a negative amount.
struct Padding {
  OpFoldResult low, high;
  int64_t dilation = 1;
};

/// The distance that `size` elements cover when they are `dilation` apart.
Value getDilatedSize(ImplicitLocOpBuilder &b, OpFoldResult size,
                     int64_t dilation);

/// The new elements are `filler`. Cropping too much leaves a dimension empty.
Value applyPadding(ImplicitLocOpBuilder &b, Value tensor,
                   ArrayRef<Padding> paddings, Value filler);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_UTILS_PADDING_H
