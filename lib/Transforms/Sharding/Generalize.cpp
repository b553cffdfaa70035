//===- Generalize.cpp - The form of an op that has a rule -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Generalize.h"

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Transforms/Sharding/FactorRule.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;

void sharding::generalize(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  if (auto named = dyn_cast<linalg::LinalgOp>(op);
      named && !isa<PartitionableOpInterface>(op)) {
    (void)linalg::generalizeNamedOp(rewriter, named);
    return;
  }
  auto reshape = dyn_cast<tensor::ReshapeOp>(op);
  if (reshape && reshape.getType().hasStaticShape() &&
      reshape.getSource().getType().hasStaticShape())
    rewriter.replaceOp(
        op, reshapeTensor(rewriter, op->getLoc(),
                          cast<RankedTensorType>(reshape.getType()),
                          reshape.getSource(),
                          getAsIndexOpFoldResult(
                              op->getContext(), reshape.getType().getShape())));
}
