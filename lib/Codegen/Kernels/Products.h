//===- Products.h - Recognising a sum of products -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_KERNELS_PRODUCTS_H
#define PARALLELDEVICE_LIB_CODEGEN_KERNELS_PRODUCTS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::pdev {

/// The body of a linalg op that is `output += first * second`.
struct SumOfProducts {
  static std::optional<SumOfProducts> match(linalg::LinalgOp op);

  /// For each input, the op that widens it to the output's type, or null.
  std::array<Operation *, 2> casts;
  Operation *multiply, *add;
};

/// Whether `op` converts to a type that holds all values of its operand.
bool isExactCast(Operation *op);

/// Whether `op` sums over products of rows and columns, as a convolution does
/// too.
bool multipliesMatrices(linalg::LinalgOp op);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_KERNELS_PRODUCTS_H
