//===- Softmax.h - Recognising a softmax ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_TENSORS_CONTRACTIONS_SOFTMAX_H
#define PARALLELDEVICE_LIB_CODEGEN_TENSORS_CONTRACTIONS_SOFTMAX_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::pdev {

/// The ops of `exp(x - max(x)) / sum(exp(x - max(x)))`, after fusion.
struct FusedSoftmax {
  /// `last` holds the division, and may go on to compute more from it.
  static std::optional<FusedSoftmax> match(linalg::GenericOp last);

  /// Whether only the softmax uses the logits, and what it computes from them.
  bool isClosed() const;

  Value logits;
  /// Among the large dimensions, which the logits and the result share.
  size_t axis;
  linalg::GenericOp maxima, exponentials, sums, last;
  arith::DivFOp division;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_TENSORS_CONTRACTIONS_SOFTMAX_H
