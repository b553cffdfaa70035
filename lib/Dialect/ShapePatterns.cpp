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

/// The same for each result. Those of a sort and a top-k share their shape.
static SmallVector<Type> inferResultTypes(Operation *op, TypeRange types) {
  if (!isa<SortOp, TopKOp>(op))
    return {inferResultType(op, types)};
  SmallVector<int64_t> shape(cast<ShapedType>(types.front()).getShape());
  if (auto top = dyn_cast<TopKOp>(op))
    shape.back() = top.getValues().getType().getShape().back();
  return llvm::map_to_vector(op->getResultTypes(), [&](Type type) -> Type {
    return cast<ShapedType>(type).clone(shape);
  });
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
  SmallVector<Value> results;
  for (auto [result, type] :
       llvm::zip_equal(refined->getResults(),
                       inferResultTypes(op, ValueRange(operands).getTypes()))) {
    Type declared = result.getType();
    result.setType(type);
    results.push_back(castValue(rewriter, op.getLoc(), declared, result));
  }
  rewriter.replaceOp(op, results);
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
                 ScanOp, ScatterOp, SortOp, TopKOp>(patterns);
}
