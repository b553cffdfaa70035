//===- Fuse.cpp - Fuse elementwise ops into their users -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernels/Products.h"
#include "PassDetail.h"
#include "Tensors/Contractions/Factor.h"
#include "Tensors/UnitDims.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_FUSEPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// More streams than this would spill their pointers, and make fusion
/// quadratic.
constexpr unsigned maxFusedOperands = 16;
constexpr size_t maxFusedOps = 256;

/// Whether the user reads some element of the operand more than once.
static bool isReadRepeatedly(linalg::GenericOp user, OpOperand *operand) {
  AffineMap map = user.getMatchingIndexingMap(operand);
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return true;
  return llvm::any_of(
      llvm::enumerate(user.getStaticLoopRanges()), [&](auto loop) {
        return loop.value() != 1 && !map.isFunctionOfDim(loop.index());
      });
}

static bool shouldFuse(OpOperand *operand) {
  auto producer = operand->get().getDefiningOp<linalg::GenericOp>();
  auto user = dyn_cast<linalg::GenericOp>(operand->getOwner());
  if (!producer || !user || !isMemoryEffectFree(producer))
    return false;
  // A transpose or a broadcast costs nothing to repeat.
  if (llvm::hasSingleElement(*producer.getBody()))
    return true;
  auto isSameRead = [&](OpOperand &use) {
    return use.getOwner() == user && user.getMatchingIndexingMap(&use) ==
                                         user.getMatchingIndexingMap(operand);
  };
  return producer->getBlock() == user->getBlock() &&
         llvm::all_of(producer->getUses(), isSameRead) &&
         !isReadRepeatedly(user, operand) && !multipliesMatrices(user) &&
         producer.getNumOperands() + user.getNumOperands() <=
             maxFusedOperands &&
         producer.getBody()->getOperations().size() +
                 user.getBody()->getOperations().size() <=
             maxFusedOps;
}

/// The type that `value` is widened from, or else its own element type.
static Type getNarrowType(Value value) {
  auto op = value.getDefiningOp<linalg::GenericOp>();
  if (op && op.getNumDpsInputs() == 1 &&
      op.getBody()->getOperations().size() == 2)
    if (auto widen = dyn_cast<arith::ExtFOp>(op.getBody()->front()))
      return widen.getIn().getType();
  return getElementTypeOrSelf(value);
}

/// Tensor cores multiply 16-bit floats, and add in f32.
static bool widensForProduct(OpOperand *operand) {
  auto user = dyn_cast<linalg::GenericOp>(operand->getOwner());
  if (!user || !user.isDpsInput(operand) || !multipliesMatrices(user))
    return false;
  Type narrow = getNarrowType(operand->get());
  return narrow != getElementTypeOrSelf(operand->get()) &&
         narrow.getIntOrFloatBitWidth() == 16 &&
         llvm::all_of(user.getInputs(), [&](Value input) {
           return getNarrowType(input) == narrow;
         });
}

/// Whether a cast after a reshape should come before it, where it can fuse.
static bool castsReshaped(OpOperand *operand) {
  auto user = dyn_cast<linalg::GenericOp>(operand->getOwner());
  Operation *reshape = operand->get().getDefiningOp();
  if (!user || !user.isDpsInput(operand) || user->getNumOperands() != 2 ||
      user.getBody()->getOperations().size() != 2 ||
      !isa<CastOpInterface>(user.getBody()->front()) ||
      user.hasDynamicShape() ||
      !llvm::all_of(user.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isIdentity(); }) ||
      !isa_and_nonnull<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
          reshape) ||
      !reshape->hasOneUse())
    return false;
  auto producer = reshape->getOperand(0).getDefiningOp<linalg::GenericOp>();
  return producer && producer->hasOneUse() &&
         producer.getNumReductionLoops() == 0;
}

/// If `input` is the result of a linalg op with dimensions of size 1 added or
/// removed: that result, and the map by which `user` would read it.
static std::optional<std::pair<Value, AffineMap>>
findBehindUnitReshape(linalg::GenericOp user, OpOperand *input) {
  Operation *reshape = input->get().getDefiningOp();
  if (!isa_and_nonnull<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(reshape))
    return std::nullopt;
  Value source = reshape->getOperand(0);
  auto producer = source.getDefiningOp<linalg::GenericOp>();
  if (!producer || multipliesMatrices(producer) ||
      getLargeSizes(source) != getLargeSizes(input->get()))
    return std::nullopt;
  return std::pair(source, getMapByLargeDims(source, user.getNumLoops(),
                                             getLargeIndices(*input)));
}

/// JAX's `keepdims` and `vmap` put such reshapes between ops that could fuse.
static LogicalResult readThroughUnitReshapes(linalg::GenericOp op,
                                             PatternRewriter &rewriter) {
  if (multipliesMatrices(op))
    return failure();
  for (OpOperand *input : op.getDpsInputOperands()) {
    auto found = findBehindUnitReshape(op, input);
    if (!found)
      continue;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps[input->getOperandNumber()] = found->second;
    // Each loop takes its size from some operand.
    if (!inversePermutation(concatAffineMaps(maps, op.getContext())))
      continue;
    rewriter.modifyOpInPlace(op, [&] {
      input->set(found->first);
      op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    });
    return success();
  }
  return failure();
}

/// An output that is only overwritten needs its shape, and not its producer.
/// Upstream's pattern for this takes quadratic time on dynamic shapes.
static void detachOutputs(linalg::GenericOp op) {
  for (OpOperand &init : op.getDpsInitsMutable()) {
    auto type = dyn_cast<RankedTensorType>(init.get().getType());
    if (!type || op.payloadUsesValueFromOperand(&init))
      continue;
    Value source = init.get();
    while (auto producer = source.getDefiningOp<DestinationStyleOpInterface>())
      source = producer.getTiedOpOperand(cast<OpResult>(source))->get();
    OpBuilder builder(op);
    if (!source.getDefiningOp<tensor::EmptyOp>())
      source = tensor::EmptyOp::create(
          builder, op.getLoc(),
          tensor::getMixedSizes(builder, op.getLoc(), source),
          type.getElementType());
    init.set(source);
  }
}

namespace {
struct Fuse : pdev::impl::FusePassBase<Fuse> {
  using Base::Base;

  void runOnOperation() override {
    MLIRContext *context = &getContext();
    IRRewriter rewriter(context);
    generalizeNamedOps(getOperation());
    getOperation().walk(detachOutputs);

    RewritePatternSet patterns(context);
    linalg::populateElementwiseOpsFusionPatterns(
        patterns, [&](OpOperand *operand) {
          return shouldFuse(operand) || (forGpu && widensForProduct(operand));
        });
    if (!forGpu) {
      linalg::populateFoldReshapeOpsByCollapsingPatterns(patterns,
                                                         castsReshaped);
      linalg::populateFoldReshapeOpsByExpansionPatterns(patterns,
                                                        castsReshaped);
      tensor::populateFoldTensorEmptyPatterns(patterns);
    }
    patterns.add(readThroughUnitReshapes);
    linalg::populateEraseUnnecessaryInputsPatterns(patterns);
    linalg::GenericOp::getCanonicalizationPatterns(patterns, context);
    CheckOp::getCanonicalizationPatterns(patterns, context);
    // A tensor.dim would count as a second user.
    memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
    FrozenRewritePatternSet frozen(std::move(patterns));
    // A producer is inlined once per use. Merging the copies makes room for
    // more.
    for (bool changed = true; changed;) {
      (void)applyPatternsGreedily(
          getOperation(), frozen,
          GreedyRewriteConfig().setUseTopDownTraversal());
      DominanceInfo dominance;
      changed = false;
      eliminateCommonSubExpressions(rewriter, dominance, getOperation(),
                                    &changed);
    }
  }
};
} // namespace
