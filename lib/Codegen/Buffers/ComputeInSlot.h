//===- ComputeInSlot.h - Results that go straight into a list -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_BUFFERS_COMPUTEINSLOT_H
#define PARALLELDEVICE_LIB_CODEGEN_BUFFERS_COMPUTEINSLOT_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::pdev {

/// If `op` stores a new tensor as one item of a tensor that a loop carries,
/// makes that item the destination of its producer, which saves the copy.
void computeInSlot(tensor::InsertSliceOp op);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_BUFFERS_COMPUTEINSLOT_H
