//===- UnitDims.cpp - Shapes without their dimensions of size 1 -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/UnitDims.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

SmallVector<int64_t> pdev::getLargeSizes(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return llvm::filter_to_vector(type ? type.getShape() : ArrayRef<int64_t>(),
                                [](int64_t size) { return size != 1; });
}

SmallVector<AffineExpr> pdev::getLargeIndices(OpOperand &use) {
  AffineMap map =
      cast<IndexingMapOpInterface>(use.getOwner()).getMatchingIndexingMap(&use);
  SmallVector<AffineExpr> indices;
  for (auto [size, index] : llvm::zip_equal(
           cast<ShapedType>(use.get().getType()).getShape(), map.getResults()))
    if (size != 1)
      indices.push_back(index);
  return indices;
}

AffineMap pdev::getMapByLargeDims(Value tensor, unsigned loopCount,
                                  ArrayRef<AffineExpr> indices) {
  MLIRContext *context = tensor.getContext();
  SmallVector<AffineExpr> results;
  for (int64_t size : cast<ShapedType>(tensor.getType()).getShape())
    results.push_back(size == 1 ? getAffineConstantExpr(0, context)
                                : indices.consume_front());
  return AffineMap::get(loopCount, 0, results, context);
}
