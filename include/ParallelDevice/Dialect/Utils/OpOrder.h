//===- OpOrder.h - Reordering a block -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_UTILS_OPORDER_H
#define PARALLELDEVICE_DIALECT_UTILS_OPORDER_H

#include "mlir/IR/Block.h"
#include "llvm/ADT/IntEqClasses.h"

namespace mlir::pdev {

/// Constraints on the order of a block's ops. Definitions always precede their
/// uses, and the terminator stays last.
class OpOrder {
public:
  explicit OpOrder(Block &block);

  void requireBefore(Operation *first, Operation *second);

  /// Nothing but other ops that are joined to them may come between the two.
  void join(Operation *lhs, Operation *rhs);

  /// Reorders the block, moving an op only when it has to wait. If no order
  /// exists, leaves the block as it is and returns ops that wait for each
  /// other.
  SmallVector<Operation *> apply();

private:
  Block &block;
  SmallVector<Operation *> ops;
  DenseMap<Operation *, unsigned> indices;
  SmallVector<std::pair<unsigned, unsigned>> edges;
  llvm::IntEqClasses groups;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_UTILS_OPORDER_H
