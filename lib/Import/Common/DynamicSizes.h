//===- DynamicSizes.h - Reasoning about dynamic sizes ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Where two sizes are not known to be equal, one may be 1 and be broadcast.
// Code that allows for that can neither be fused nor be read in vectors. So
// sizes are followed to where they came from, also through the tensors that
// hold shapes.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_DYNAMICSIZES_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_DYNAMICSIZES_H

#include "Common/Evaluator.h"
#include "mlir/IR/Builders.h"

namespace mlir::pdev::frontend {

/// A size as a constant times sizes that are known only at run time.
class SizeProduct {
public:
  SizeProduct() = default;
  explicit SizeProduct(OpFoldResult size) { multiply(size, 0); }

  bool operator==(const SizeProduct &other) const {
    std::optional<SizeProduct> ratio = divide(other);
    return (constant == 0 && other.constant == 0) ||
           (ratio && ratio->constant == 1 && ratio->factors.empty());
  }
  void operator*=(OpFoldResult size) { multiply(size, 0); }
  /// Nothing unless `divisor` divides this whatever the inputs.
  std::optional<SizeProduct> divide(const SizeProduct &divisor) const;
  OpFoldResult build(ImplicitLocOpBuilder &b) const;

private:
  void multiply(OpFoldResult size, int depth);

  int64_t constant = 1;
  SmallVector<Value, 2> factors;
};

/// Whether an index is not negative whatever the inputs.
bool isSize(Value index);

/// In terms of the earliest tensor that has this size.
OpFoldResult getSize(ImplicitLocOpBuilder &b, Value tensor, int64_t dim);

/// An integer element as an index, if it is arithmetic on sizes. Otherwise
/// null.
Value findSize(ImplicitLocOpBuilder &b, Evaluator &evaluator, Value tensor,
               ArrayRef<int64_t> indices);

/// A reshape that merges only the dimensions that it must, so that a split of
/// the others passes through. Null if the sizes do not show how.
Value reshapeBySizes(ImplicitLocOpBuilder &b, Value tensor,
                     ArrayRef<OpFoldResult> from, ArrayRef<OpFoldResult> to);

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_DYNAMICSIZES_H
