//===- UnitDims.h - Shapes without their dimensions of size 1 -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Such dimensions come and go, as JAX maps over heads and keeps reduced ones.
// The others are called large.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_TENSORS_UNITDIMS_H
#define PARALLELDEVICE_LIB_CODEGEN_TENSORS_UNITDIMS_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Value.h"

namespace mlir::pdev {

/// Empty for a scalar.
SmallVector<int64_t> getLargeSizes(Value value);

/// The indices by which an op with indexing maps reaches the large dimensions
/// of its operand.
SmallVector<AffineExpr> getLargeIndices(OpOperand &use);

/// The map that has `indices` along the large dimensions of `tensor`, and 0
/// along the others.
AffineMap getMapByLargeDims(Value tensor, unsigned loopCount,
                            ArrayRef<AffineExpr> indices);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_TENSORS_UNITDIMS_H
