//===- KernelOps.h - The ops that make one kernel -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_BUFFERS_KERNELOPS_H
#define PARALLELDEVICE_LIB_CODEGEN_BUFFERS_KERNELOPS_H

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pdev {

/// A linalg op on buffers. A reduction takes along the fill of its output just
/// before it, and an elementwise update of that output just after it, so that
/// the output is written once. Or else it is one fused op.
struct KernelOps {
  /// In the order of the block.
  static std::vector<KernelOps> findAll(Block &block);

  SmallVector<Operation *, 3> getOps() const;
  Operation *getMain() const {
    return fused ? static_cast<Operation *>(fused) : main;
  }

  /// Adds plain loops for ops that no emitter takes. The caller erases the ops.
  LogicalResult lowerToLoops() const;

  linalg::LinalgOp fill, main, epilogue;
  exec::FusedOp fused = {};
};

/// The scalar that an op fills all of its output with, or null.
Value getFillValue(linalg::LinalgOp op);

/// Whether a kernel reads an element of this operand only as it writes one of
/// its output. That holds for all but the inputs of a fused op's sums.
bool isReadLast(OpOperand &use);

/// Whether a reduction on tensors may move down to `user`. It passes no other
/// one, and no update of a variable, since reading the old value after that
/// would cost a copy.
bool canSinkTo(Operation *op, Operation *user);

/// Makes each memref.copy in `root` a linalg op.
void convertCopiesToLinalg(Operation *root);

/// The buffer that `memref` is a view of, or else itself.
Value getRootBuffer(Value memref);

/// Whether kernels can move past `op`: it touches no memory, or only allocates.
bool isTransparent(Operation *op);

/// Whether `op` is a loop as `pdev-cpu-tile-rows` leaves it: a parallel one
/// that holds only kernels.
bool isTileLoop(Operation *op);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_BUFFERS_KERNELOPS_H
