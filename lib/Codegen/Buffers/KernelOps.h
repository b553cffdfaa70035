//===- KernelOps.h - The ops that make one kernel -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_BUFFERS_KERNELOPS_H
#define PARALLELDEVICE_LIB_CODEGEN_BUFFERS_KERNELOPS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pdev {

/// A linalg op on buffers. A reduction takes along the fill of its output just
/// before it, and an elementwise update of that output just after it, so that
/// the output is written once.
struct KernelOps {
  /// In the order of the block.
  static std::vector<KernelOps> findAll(Block &block);

  SmallVector<linalg::LinalgOp, 3> getOps() const;

  /// Adds plain loops for ops that no emitter takes. The caller erases the ops.
  LogicalResult lowerToLoops() const;

  linalg::LinalgOp fill, main, epilogue;
};

/// The scalar that an op fills all of its output with, or null.
Value getFillValue(linalg::LinalgOp op);

/// Whether `op` sums over products of rows and columns, as a convolution does
/// too.
bool multipliesMatrices(linalg::LinalgOp op);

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
