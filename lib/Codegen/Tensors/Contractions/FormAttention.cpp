//===- FormAttention.cpp - Two matmuls around a softmax as one op ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PassDetail.h"
#include "Tensors/Contractions/Factor.h"
#include "Tensors/Contractions/Formulas.h"
#include "Tensors/Contractions/Softmax.h"
#include "Tensors/UnitDims.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pdev;

namespace mlir::pdev {
#define GEN_PASS_DEF_FORMATTENTIONPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

/// Whether what follows the division only rounds, scales or zeroes its result,
/// as a mask and dropout do. `onlyRounds` says whether it does just the first.
static bool isLinearInDivision(FusedSoftmax &softmax, bool &onlyRounds) {
  DenseSet<Value> linear = {softmax.division.getResult()};
  onlyRounds = true;
  for (Operation &op : softmax.last.getBody()->without_terminator()) {
    auto isLinear = [&](Value value) { return linear.contains(value); };
    auto count = llvm::count_if(op.getOperands(), isLinear);
    if (count == 0)
      continue;
    bool rounds = isa<arith::ExtFOp, arith::TruncFOp>(op);
    bool scales =
        count == 1 && (isa<arith::MulFOp>(op) ||
                       (isa<arith::DivFOp>(op) && isLinear(op.getOperand(0))));
    bool zeroes =
        isa<arith::SelectOp>(op) &&
        llvm::all_of(op.getOperands().drop_front(), [&](Value value) {
          return isLinear(value) || matchPattern(value, m_AnyZeroFloat());
        });
    if (!rounds && !scales && !zeroes)
      return false;
    onlyRounds &= rounds;
    linear.insert(op.getResult(0));
  }
  return linear.contains(softmax.last.getBody()->back().getOperand(0));
}

/// A contraction's loops from the attention's. `scores` gives the dimensions of
/// the scores, which the contraction reads or writes by `map`. The one loop
/// that this leaves becomes `other`.
static AffineMap mapLoops(exec::FusedOp op, AffineMap map, AffineMap scores,
                          unsigned other) {
  MLIRContext *context = op->getContext();
  SmallVector<AffineExpr> loops;
  int others = 0;
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges())) {
    std::optional<unsigned> dim =
        map.getResultPosition(getAffineDimExpr(loop, context));
    others += size != 1 && !dim;
    loops.push_back(size == 1 ? getAffineConstantExpr(0, context)
                    : dim     ? scores.getResult(*dim)
                              : getAffineDimExpr(other, context));
  }
  return others == 1 ? AffineMap::get(scores.getNumDims(), 0, loops, context)
                     : AffineMap();
}

static bool canBecomeAttention(exec::ContractOp op) {
  return op && op.getResult() && op.getAccumulator().isF32() &&
         !op.getPanel() &&
         llvm::all_of(
             op.getIndexingMaps().getAsValueRange<AffineMapAttr>(),
             [](AffineMap map) { return map.isProjectedPermutation(true); });
}

static bool formAttention(exec::ContractOp last, size_t side) {
  Value probabilities = last.getInputs()[side];
  std::optional<FusedSoftmax> softmax =
      FusedSoftmax::match(probabilities.getDefiningOp<linalg::GenericOp>());
  bool onlyRounds = false;
  if (!softmax || !softmax->isClosed() || !probabilities.hasOneUse() ||
      !isLinearInDivision(*softmax, onlyRounds))
    return false;
  auto product = softmax->logits.getDefiningOp<exec::ContractOp>();
  if (!canBecomeAttention(product) || product->getBlock() != last->getBlock() ||
      !getElementTypeOrSelf(softmax->logits).isF32())
    return false;

  // The loops are the large dimensions of the scores, the depth and the column.
  ImplicitLocOpBuilder b(last.getLoc(), last);
  SmallVector<int64_t> sizes = getLargeSizes(probabilities);
  llvm::replace(sizes, ShapedType::kDynamic, int64_t{INT32_MAX});
  unsigned depth = sizes.size(), column = depth + 1, key = softmax->axis;
  AffineMap all = b.getMultiDimIdentityMap(column + 1),
            logits = getMapByLargeDims(softmax->logits, column + 1,
                                       all.getResults()),
            scores =
                getMapByLargeDims(probabilities, column + 1, all.getResults());
  auto first = cast<exec::FusedOp>(*product),
       second = cast<exec::FusedOp>(*last);
  SmallVector<AffineMap> firstMaps = first.getIndexingMapsArray(),
                         secondMaps = second.getIndexingMapsArray();
  AffineMap firstLoops = mapLoops(first, firstMaps.back(), logits, depth),
            secondLoops = mapLoops(second, secondMaps[side], scores, column);
  if (!firstLoops || !secondLoops)
    return false;

  Factor q{product.getInputs()[0], firstMaps[0].compose(firstLoops),
           product.getLhsUnsigned()},
      k{product.getInputs()[1], firstMaps[1].compose(firstLoops),
        product.getRhsUnsigned()},
      v{last.getInputs()[1 - side], secondMaps[1 - side].compose(secondLoops),
        side == 0 && last.getRhsUnsigned()};
  if (q.map.isFunctionOfDim(key))
    std::swap(q, k);
  AffineMap output = secondMaps.back().compose(secondLoops);
  // Fewer queries leave the lanes empty, and their scores are small anyway.
  // Larger heads would not stay in cache.
  constexpr int64_t leastQueries = 16, mostHeadSize = 1024;
  std::optional<unsigned> query;
  for (auto [loop, size] : llvm::enumerate(sizes)) {
    if (output.isFunctionOfDim(loop) == (loop == key))
      return false;
    if (loop != key && !k.map.isFunctionOfDim(loop) &&
        !v.map.isFunctionOfDim(loop) &&
        size >= (query ? sizes[*query] : leastQueries))
      query = loop;
  }
  auto isShort = [&](const Factor &factor, unsigned loop) {
    std::optional<unsigned> dim =
        factor.map.getResultPosition(b.getAffineDimExpr(loop));
    return dim && ShapedType::isStatic(factor.getShape()[*dim]) &&
           factor.getShape()[*dim] <= mostHeadSize;
  };
  if (!query || q.map.isFunctionOfDim(key) || !k.map.isFunctionOfDim(key) ||
      !output.isFunctionOfDim(column) || !isShort(k, depth) ||
      !isShort(v, column))
    return false;

  Type f32 = b.getF32Type();
  SmallVector<Value> inputs = {q.widen(b, f32).value, k.widen(b, f32).value,
                               v.widen(b, f32).value};
  auto op = exec::AttentionOp::create(
      b, last.getResult().getType(), inputs, last.getOutput(),
      b.getAffineMapArrayAttr({q.map, k.map, v.map, output}), *query, key,
      depth, column);

  // A mask that comes from positions or from rows is computed where it is used.
  auto isLinearInSize = [&](linalg::GenericOp producer, AffineMap loops) {
    auto isSquare = [&](AffineMap map) {
      return map.isFunctionOfDim(*query) && map.isFunctionOfDim(key);
    };
    return isSquare(loops) &&
           llvm::none_of(producer.getDpsInputOperands(), [&](OpOperand *input) {
             return isSquare(
                 producer.getMatchingIndexingMap(input).compose(loops));
           });
  };
  if (!first.getEpilogue().empty()) {
    FormulaEditor score(op, op.getScore(), f32);
    score.append({first, first.getEpilogue(), firstLoops});
    score.inlineProducers(isLinearInSize);
  }
  if (!onlyRounds) {
    FormulaEditor probability(op, op.getProbability(), f32);
    ScalarCode code(
        softmax->last, Value(),
        inversePermutation(softmax->last.getIndexingMapsArray().back())
            .compose(scores));
    code.chainedOp = softmax->division;
    probability.append(code);
    if (!probability.getResult().getType().isF32())
      probability.setResult(
          arith::ExtFOp::create(probability.b, f32, probability.getResult()));
    probability.inlineProducers(isLinearInSize);
  }
  if (!second.getEpilogue().empty())
    FormulaEditor(op, op.getEpilogue(), f32)
        .append({second, second.getEpilogue(), secondLoops});
  IRRewriter(b).replaceOp(last, op);
  return true;
}

namespace {
struct FormAttention : pdev::impl::FormAttentionPassBase<FormAttention> {
  void runOnOperation() override {
    getOperation().walk([&](exec::ContractOp op) {
      numFormed += canBecomeAttention(op) &&
                   (formAttention(op, 0) || formAttention(op, 1));
    });
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};
} // namespace
