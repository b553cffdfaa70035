//===- Softmax.cpp - Recognising a softmax --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Contractions/Softmax.h"

#include "Tensors/Contractions/Factor.h"
#include "Tensors/Contractions/Formulas.h"
#include "Tensors/UnitDims.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::pdev;

static OpOperand *getOperandOf(linalg::GenericOp op, Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  return argument && argument.getOwner() == op.getBody()
             ? op.getMatchingOpOperand(argument)
             : nullptr;
}

/// Where a reduction's loop is among the large dimensions of its input.
static size_t getReducedDim(linalg::GenericOp op) {
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  SmallVector<AffineExpr> indices = getLargeIndices(op->getOpOperand(0));
  return llvm::find(indices, getAffineDimExpr(loops.front(), op.getContext())) -
         indices.begin();
}

/// Whether `rows` has the large indices of `elements`, except the one at `dim`.
static bool isRowOf(OpOperand &elements, OpOperand &rows, size_t dim) {
  SmallVector<AffineExpr> indices = getLargeIndices(elements);
  if (dim >= indices.size())
    return false;
  indices.erase(indices.begin() + dim);
  return indices == getLargeIndices(rows);
}

/// If the scalars `whole` and `row` of `user` are an element of a tensor and
/// the reduction of its row by `Combiner`: that reduction.
template <typename Combiner>
static linalg::GenericOp matchRowReduction(linalg::GenericOp user, Value whole,
                                           Value row, double neutral) {
  OpOperand *elements = getOperandOf(user, whole),
            *rows = getOperandOf(user, row);
  if (!elements || !rows ||
      getLargeIndices(*elements) != getLargeIndices(*user.getDpsInitOperand(0)))
    return {};
  auto op = rows->get().getDefiningOp<linalg::GenericOp>();
  if (!op || op.getNumReductionLoops() != 1 || op->getNumOperands() != 2 ||
      op->getOperand(0) != elements->get() ||
      !op.getIndexingMapsArray().front().isPermutation() ||
      op.getBody()->getOperations().size() != 2 ||
      !isRowOf(op->getOpOperand(0), op->getOpOperand(1), getReducedDim(op)) ||
      !isRowOf(*elements, *rows, getReducedDim(op)))
    return {};
  auto combiner = op.getBody()->back().getOperand(0).getDefiningOp<Combiner>();
  auto start = dyn_cast_or_null<FloatAttr>(getSplat(op.getOutputs().front()));
  if (!combiner || !start || start.getValueAsDouble() != neutral ||
      combiner.getLhs() == combiner.getRhs() ||
      !getOperandOf(op, combiner.getLhs()) ||
      !getOperandOf(op, combiner.getRhs()))
    return {};
  return op;
}

std::optional<FusedSoftmax> FusedSoftmax::match(linalg::GenericOp last) {
  if (!ScalarCode::isElementwise(last))
    return std::nullopt;
  for (auto division : last.getBody()->getOps<arith::DivFOp>()) {
    auto sums = matchRowReduction<arith::AddFOp>(last, division.getLhs(),
                                                 division.getRhs(), 0);
    auto exponentials =
        sums ? sums->getOperand(0).getDefiningOp<linalg::GenericOp>() : nullptr;
    if (!ScalarCode::isElementwise(exponentials) ||
        !division.getLhs().hasOneUse() || !division.getRhs().hasOneUse())
      continue;
    auto exp = exponentials.getBody()
                   ->back()
                   .getOperand(0)
                   .getDefiningOp<math::ExpOp>();
    auto shifted =
        exp ? exp.getOperand().getDefiningOp<arith::SubFOp>() : nullptr;
    auto maxima = shifted ? matchRowReduction<arith::MaximumFOp>(
                                exponentials, shifted.getLhs(),
                                shifted.getRhs(), -INFINITY)
                          : nullptr;
    if (maxima && getReducedDim(maxima) == getReducedDim(sums))
      return FusedSoftmax{maxima->getOperand(0),
                          getReducedDim(sums),
                          maxima,
                          exponentials,
                          sums,
                          last,
                          division};
  }
  return std::nullopt;
}

bool FusedSoftmax::isClosed() const {
  return logits.hasNUses(2) && exponentials->getResult(0).hasNUses(2) &&
         maxima->hasOneUse() && sums->hasOneUse();
}
