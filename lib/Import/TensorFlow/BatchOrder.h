//===- BatchOrder.h - Batches whose order is unseen -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_BATCHORDER_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_BATCHORDER_H

#include "mlir/IR/Operation.h"

namespace mlir::pdev::tf {

/// Whether nothing can tell in which order a `SpaceToBatchND` stacks its
/// blocks, or a `BatchToSpaceND` finds them. So it is in TensorFlow's dilated
/// convolutions and their gradients, where only such ops lie between the two.
/// All ops around one such batch get the same answer.
bool isBatchOrderHidden(Operation *op);

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_BATCHORDER_H
