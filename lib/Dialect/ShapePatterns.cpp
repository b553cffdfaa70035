//===- ShapePatterns.cpp - Carrying static shapes through pdev ops --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Ops.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;

/// The result type of `op`, given that its operands have `types`.
static Type inferResultType(Operation *op, TypeRange types) {
  if (auto gather = dyn_cast<GatherOp>(op))
    return gather.getType().clone(
        GatherOp::arrangeDims(cast<ShapedType>(types[0]).getShape(),
                              cast<ShapedType>(types[1]).getShape(),
                              gather.getAxis(), gather.getBatch()));
  if (auto convolution = dyn_cast<ConvolutionOp>(op))
    return convolution.inferType(types);
  if (isa<AllReduceOp, BroadcastFromOp, ConstrainOp, KeyedAllReduceOp,
          KeyedBroadcastSendOp, PermuteOp, ScanOp, ScatterOp>(op))
    return types.front();
  return op->getResult(0).getType();
}

/// Takes operands from before the casts that hide their static sizes.
template <typename OpTy>
static LogicalResult absorbCasts(OpTy op, PatternRewriter &rewriter) {
  SmallVector<Value> operands(op->getOperands());
  for (Value &operand : operands) {
    auto cast = operand.getDefiningOp<tensor::CastOp>();
    if (tensor::canFoldIntoConsumerOp(cast))
      operand = cast.getSource();
  }
  if (llvm::equal(operands, op->getOperands()))
    return failure();
  Operation *refined = rewriter.clone(*op);
  refined->setOperands(operands);
  refined->getResult(0).setType(
      inferResultType(op, ValueRange(operands).getTypes()));
  rewriter.replaceOp(op, castValue(rewriter, op.getLoc(), op.getType(),
                                   refined->getResult(0)));
  return success();
}

template <typename... OpTys>
static void addAbsorbCasts(RewritePatternSet &patterns) {
  (patterns.add(absorbCasts<OpTys>), ...);
}

void PdevDialect::getCanonicalizationPatterns(
    RewritePatternSet &patterns) const {
  addAbsorbCasts<AllGatherOp, AllReduceOp, AllToAllOp, BroadcastFromOp,
                 ConstrainOp, ConvolutionOp, GatherOp, KeyedAllReduceOp,
                 KeyedBroadcastSendOp, NonzeroOp, PermuteOp, ReduceScatterOp,
                 ScanOp, ScatterOp>(patterns);
}
