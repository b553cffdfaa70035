//===- UnmergeDims.cpp - Keep dynamic dimensions apart --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Graph.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_UNMERGEDIMSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// Whether a dynamic dimension of the narrower tensor stands for several.
static bool mergesDynamic(ArrayRef<int64_t> shape,
                          ArrayRef<ReassociationIndices> groups) {
  return llvm::any_of(groups, [&](ArrayRef<int64_t> group) {
    ArrayRef<int64_t> sizes = shape.slice(group.front(), group.size());
    return llvm::count(sizes, ShapedType::kDynamic) == 1 &&
           llvm::count(sizes, 1) + 1 < std::ssize(sizes);
  });
}

static bool mergesDynamic(Operation *op) {
  if (auto collapse = dyn_cast_or_null<tensor::CollapseShapeOp>(op))
    return mergesDynamic(collapse.getSrcType().getShape(),
                         collapse.getReassociationIndices());
  auto expand = dyn_cast_or_null<tensor::ExpandShapeOp>(op);
  return expand && mergesDynamic(expand.getResultType().getShape(),
                                 expand.getReassociationIndices());
}

/// The sizes that the first dimension of `tensor` was merged from, if any.
static SmallVector<OpFoldResult> findFirstParts(PatternRewriter &rewriter,
                                                Value tensor) {
  auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>();
  if (!collapse || collapse.getResultType().getRank() == 0)
    return {};
  ReassociationIndices first = collapse.getReassociationIndices().front();
  if (!mergesDynamic(collapse.getSrcType().getShape(), first))
    return {};
  return llvm::map_to_vector(first, [&](int64_t dim) {
    return tensor::getMixedSize(rewriter, tensor.getLoc(), collapse.getSrc(),
                                dim);
  });
}

static SmallVector<ReassociationIndices> groupFirst(int64_t count,
                                                    int64_t rank) {
  SmallVector<ReassociationIndices> groups = {
      llvm::to_vector<2>(llvm::seq(count))};
  for (int64_t dim : llvm::seq<int64_t>(1, rank))
    groups.push_back({count + dim - 1});
  return groups;
}

static Value partFirst(PatternRewriter &rewriter, Value tensor,
                       SmallVector<OpFoldResult> sizes) {
  auto type = cast<RankedTensorType>(tensor.getType());
  auto groups = groupFirst(std::ssize(sizes), type.getRank());
  for (int64_t dim : llvm::seq<int64_t>(1, type.getRank()))
    sizes.push_back(
        tensor::getMixedSize(rewriter, tensor.getLoc(), tensor, dim));
  return tensor::ExpandShapeOp::create(
      rewriter, tensor.getLoc(), type.clone(decomposeMixedValues(sizes).first),
      tensor, groups, sizes);
}

/// The gradient of an embedding lists its updates in one dimension.
static LogicalResult unmergeUpdates(ScatterOp op, PatternRewriter &rewriter) {
  RankedTensorType indices = op.getIndices().getType();
  if (op.getBatched() || indices.getRank() < 2 || !indices.isDynamicDim(0))
    return failure();
  SmallVector<OpFoldResult> parts = findFirstParts(rewriter, op.getUpdates());
  if (parts.empty())
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    for (OpOperand *use : {&op.getIndicesMutable(), &op.getUpdatesMutable()})
      use->set(partFirst(rewriter, use->get(), parts));
  });
  return success();
}

/// A loss picks from the rows of all tokens, and an embedding for them.
static LogicalResult unmergeRows(GatherOp op, PatternRewriter &rewriter) {
  bool isBatched = op.getBatch() > 0;
  if ((!isBatched && op.getAxis() != 0) ||
      (isBatched && !op.getSource().getType().isDynamicDim(0)))
    return failure();
  SmallVector<OpFoldResult> parts = findFirstParts(rewriter, op.getIndices());
  if (parts.empty())
    return failure();
  int64_t added = isBatched ? std::ssize(parts) - 1 : 0,
          axis = static_cast<int64_t>(op.getAxis()) + added,
          batch = static_cast<int64_t>(op.getBatch()) + added;
  Value indices = partFirst(rewriter, op.getIndices(), parts),
        source = isBatched ? partFirst(rewriter, op.getSource(), parts)
                           : op.getSource();
  Type type = op.getType().clone(GatherOp::arrangeDims(
      sharding::getShape(source.getType()),
      sharding::getShape(indices.getType()), axis, batch));
  rewriter.replaceOpWithNewOp<tensor::CollapseShapeOp>(
      op,
      GatherOp::create(rewriter, op.getLoc(), type, source, indices, axis,
                       batch),
      groupFirst(std::ssize(parts), op.getType().getRank()));
  return success();
}

namespace {
struct UnmergeDims : pdev::impl::UnmergeDimsPassBase<UnmergeDims> {
  void runOnOperation() override {
    auto isFound = [](Operation *op) {
      return mergesDynamic(op) ? WalkResult::interrupt()
                               : WalkResult::advance();
    };
    if (!getOperation().walk(isFound).wasInterrupted())
      return;
    MLIRContext *context = &getContext();
    RewritePatternSet patterns(context);
    linalg::populateFoldReshapeOpsByExpansionPatterns(
        patterns, [](OpOperand *use) {
          return isa<tensor::ExpandShapeOp>(use->getOwner())
                     ? mergesDynamic(use->getOwner())
                     : mergesDynamic(use->get().getDefiningOp());
        });
    patterns.add(unmergeUpdates);
    patterns.add(unmergeRows);
    tensor::CollapseShapeOp::getCanonicalizationPatterns(patterns, context);
    tensor::ExpandShapeOp::getCanonicalizationPatterns(patterns, context);
    linalg::FillOp::getCanonicalizationPatterns(patterns, context);
    tensor::populateFoldTensorEmptyPatterns(patterns);
    memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
    FrozenRewritePatternSet frozen(std::move(patterns));
    for (func::FuncOp function :
         sharding::getPartitionedFunctions(getOperation()))
      (void)applyPatternsGreedily(
          function, frozen, GreedyRewriteConfig().setUseTopDownTraversal());
  }
};
} // namespace
