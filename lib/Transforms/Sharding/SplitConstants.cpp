//===- SplitConstants.cpp - Prepares a function for layouts ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Generalize.h"
#include "Sharding/Graph.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_SPLITCONSTANTSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

/// Whether each user can have a copy of `op` at no cost: a constant, an iota or
/// a broadcast.
static bool isCheap(Operation *op) {
  constexpr size_t maxBodySize = 8;
  if (op->getNumResults() != 1 ||
      !isa<RankedTensorType>(op->getResult(0).getType()))
    return false;
  if (op->hasTrait<OpTrait::ConstantLike>() ||
      isa<tensor::EmptyOp, tensor::SplatOp>(op))
    return true;
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured ||
      !structured.getDpsInits()[0].getDefiningOp<tensor::EmptyOp>() ||
      structured.getNumReductionLoops() > 0 || !isMemoryEffectFree(op))
    return false;
  Block &body = *structured.getBlock();
  if (isa<linalg::FillOp>(op) || structured.getNumDpsInputs() == 0)
    return body.getOperations().size() <= maxBodySize &&
           body.getOps<tensor::ExtractOp>().empty();
  // A chain of broadcasts would be copied exponentially often.
  OpOperand *input = structured.getDpsInputOperand(0);
  auto source = input->get().getDefiningOp<linalg::GenericOp>();
  return structured.getNumDpsInputs() == 1 && llvm::hasSingleElement(body) &&
         structured.getRank(input) < structured.getNumLoops() &&
         !(source && llvm::hasSingleElement(*source.getBody()));
}

/// Users come before their operands, so a copy's own operands are split in
/// turn.
static void splitConstants(func::FuncOp function) {
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->use_empty() || op->hasOneUse() || !isCheap(op))
      return;
    OpBuilder builder(op->getContext());
    builder.setInsertionPointAfter(op);
    for (OpOperand &use :
         llvm::make_early_inc_range(llvm::drop_begin(op->getUses())))
      use.set(builder.clone(*op)->getResult(0));
  });
}

namespace {
struct SplitConstants : pdev::impl::SplitConstantsPassBase<SplitConstants> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (func::FuncOp function : getPartitionedFunctions(getOperation())) {
      function.walk([&](Operation *op) { generalize(rewriter, op); });
      // A result whose size is hidden could not stay split.
      for (OpOperand &result : function.front().back().getOpOperands())
        if (auto cast = result.get().getDefiningOp<tensor::CastOp>();
            tensor::canFoldIntoConsumerOp(cast))
          result.set(cast.getSource());
      updateFunctionType(function);
      function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if (isOpTriviallyDead(op))
          op->erase();
      });
      splitConstants(function);
    }
  }
};
} // namespace
