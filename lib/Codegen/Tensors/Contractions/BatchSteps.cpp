//===- BatchSteps.cpp - One contraction for all of a loop's steps ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PassDetail.h"
#include "Tensors/Contractions/Factor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pdev;

namespace mlir::pdev {
#define GEN_PASS_DEF_BATCHSTEPSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

/// A guess, which is 0 unless the loop only counts up to a constant.
static int64_t guessTrips(Operation *loop) {
  if (auto counted = dyn_cast<scf::ForOp>(loop))
    return counted.getStaticTripCount()
        .value_or(APInt(64, 0))
        .getLimitedValue(INT64_MAX);
  auto op = dyn_cast<scf::WhileOp>(loop);
  if (!op)
    return 0;
  int64_t limit = 0;
  WalkResult walk = op.getBefore().walk([&](Operation *inner) {
    for (Value operand : isa<scf::ConditionOp>(inner)
                             ? inner->getOperands().take_front()
                             : inner->getOperands()) {
      Type type = getElementTypeOrSelf(operand);
      if (APInt constant; matchPattern(operand, m_ConstantInt(&constant)))
        limit = std::max(limit, constant.getSExtValue());
      else if (operand.getParentRegion()->isProperAncestor(&op.getBefore())
                   ? !operand.getDefiningOp<tensor::EmptyOp>()
                   : type.isFloat() ||
                         (type.isInteger(1) &&
                          llvm::is_contained(op.getBeforeArguments(), operand)))
        return WalkResult::interrupt();
    }
    return WalkResult::advance();
  });
  return walk.wasInterrupted() ? 0 : limit;
}

/// The dimension along which `slice` takes one step of a whole sequence.
static std::optional<unsigned> getStepDim(tensor::ExtractSliceOp slice) {
  RankedTensorType type = slice.getSourceType();
  if (!type.hasStaticShape() || !slice.hasUnitStride() ||
      slice.getOffsets().size() != 1 ||
      slice.getType().getRank() != type.getRank() - 1)
    return std::nullopt;
  unsigned dim = llvm::find(slice.getStaticOffsets(), ShapedType::kDynamic) -
                 slice.getStaticOffsets().begin();
  SmallVector<int64_t> step(type.getShape());
  step.erase(step.begin() + dim);
  if (slice.getStaticSizes()[dim] != 1 ||
      ArrayRef(step) != slice.getType().getShape())
    return std::nullopt;
  return dim;
}

static bool batchSteps(exec::ContractOp op) {
  Operation *loop = op->getParentOp();
  auto isInvariant = [&](Value value) {
    return !loop->isAncestor(value.getParentRegion()->getParentOp());
  };
  auto fused = cast<exec::FusedOp>(*op);
  if (!op.getResult() || !op.getEpilogue().empty() || op.getPanel() ||
      ShapedType::isDynamicShape(fused.getStaticLoopRanges()))
    return false;
  SmallVector<AffineMap> maps = fused.getIndexingMapsArray();
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Factor left{op.getInputs()[0], maps[0], op.getLhsUnsigned()};
  Type operand = left.getElementType();
  if (auto cast = left.value.getDefiningOp<linalg::GenericOp>();
      cast && cast->getOperand(0).getDefiningOp<tensor::ExtractSliceOp>())
    left = left.getSource(b, /*narrows=*/true);
  auto slice = left.value.getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice || !isInvariant(slice.getSource()) ||
      !isInvariant(op.getInputs()[1]))
    return false;
  std::optional<unsigned> dim = getStepDim(slice);
  if (!dim)
    return false;

  // With many rows a step is efficient as it is, and all the results are large.
  constexpr int64_t manyRows = 32, mostGrowth = 8;
  auto stepType = cast<RankedTensorType>(op.getResult().getType());
  int64_t steps = slice.getSourceType().getDimSize(*dim);
  if (steps < 2 || guessTrips(loop) < steps / 2 || !stepType.hasStaticShape() ||
      stepType.getNumElements() >=
          manyRows * fused.getStaticLoopRanges()[op.getColumn()] ||
      stepType.getNumElements() > mostGrowth * slice.getType().getNumElements())
    return false;

  // The steps become the first loop.
  b.setInsertionPoint(loop);
  AffineExpr step = b.getAffineDimExpr(0);
  Factor sequence{slice.getSource(),
                  left.map.shiftDims(1).insertResult(step, *dim),
                  left.isUnsigned};
  SmallVector<int64_t> shape(stepType.getShape());
  shape.insert(shape.begin(), steps);
  Value empty = tensor::EmptyOp::create(b, shape, stepType.getElementType());
  Value all =
      exec::ContractOp::create(
          b, empty.getType(),
          ValueRange{sequence.widen(b, operand).value, op.getInputs()[1]},
          empty,
          b.getAffineMapArrayAttr({sequence.map, maps[1].shiftDims(1),
                                   maps[2].shiftDims(1).insertResult(step, 0)}),
          op.getAccumulator(), op.getColumn() + 1, op.getLhsUnsigned(),
          op.getRhsUnsigned())
          .getResult();

  b.setInsertionPoint(op);
  SmallVector<OpFoldResult> offsets(shape.size(), b.getIndexAttr(0)),
      ones(shape.size(), b.getIndexAttr(1));
  offsets.front() = slice.getOffsets().front();
  shape.front() = 1;
  IRRewriter(b).replaceOpWithNewOp<tensor::ExtractSliceOp>(
      op, stepType, all, offsets, getAsIndexOpFoldResult(b.getContext(), shape),
      ones);
  return true;
}

namespace {
struct BatchSteps : pdev::impl::BatchStepsPassBase<BatchSteps> {
  void runOnOperation() override {
    // StableHLO takes a step with a slice and then a reshape.
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](tensor::CollapseShapeOp op) {
      auto slice = op.getSrc().getDefiningOp<tensor::ExtractSliceOp>();
      rewriter.setInsertionPoint(op);
      if (slice && isa<scf::ForOp, scf::WhileOp>(op->getParentOp()) &&
          op.getType().hasStaticShape() &&
          isRankReducedType(slice.getType(), op.getType()) ==
              SliceVerificationResult::Success)
        rewriter.replaceOpWithNewOp<tensor::ExtractSliceOp>(
            op, op.getResultType(), slice.getSource(), slice.getMixedOffsets(),
            slice.getMixedSizes(), slice.getMixedStrides());
    });
    getOperation().walk([&](exec::ContractOp op) {
      if (isa<scf::ForOp, scf::WhileOp>(op->getParentOp()))
        numBatched += batchSteps(op);
    });
  }
};
} // namespace
