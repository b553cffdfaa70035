//===- ReuseBuffers.h - The rewrites of pdev-reuse-buffers ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_BUFFERS_REUSEBUFFERS_H
#define PARALLELDEVICE_LIB_CODEGEN_BUFFERS_REUSEBUFFERS_H

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::pdev {

/// An op of `block` writes its result over an input that it is the last to use.
void overwriteDeadInputs(Block &block);

/// A pad fills all of its result, and then copies over the middle. This fills
/// only what the copy leaves.
void fillOnlyBorders(memref::CopyOp copy, memref::SubViewOp middle);

/// The ops that compute the source of a copy write to its target instead.
void elideCopy(memref::CopyOp copy, memref::SubViewOp target);

/// The uses of a buffer and of its views.
SmallVector<OpOperand *> getAccesses(Value buffer);

/// Whether the op is done with the buffer when it ends.
bool isPlainAccess(OpOperand *use);

/// The subview, if it is a static slice of an allocation of the same rank.
memref::SubViewOp getStaticSlice(Value memref);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_BUFFERS_REUSEBUFFERS_H
