//===- Softmax.cpp - Recognising a softmax --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tensors/Contractions/Softmax.h"

#include "Tensors/Contractions/Factor.h"
#include "Tensors/Contractions/Formulas.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;

/// The loops along the dimensions of an operand that have several elements.
static SmallVector<int64_t> getLargeLoops(linalg::GenericOp op,
                                          OpOperand *operand) {
  SmallVector<int64_t> loops;
  for (auto [size, index] :
       llvm::zip_equal(op.getShape(operand),
                       op.getMatchingIndexingMap(operand).getResults()))
    if (size != 1)
      loops.push_back(isa<AffineDimExpr>(index)
                          ? cast<AffineDimExpr>(index).getPosition()
                          : -1);
  return loops;
}

static OpOperand *getOperandOf(linalg::GenericOp op, Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  return argument && argument.getOwner() == op.getBody()
             ? op.getMatchingOpOperand(argument)
             : nullptr;
}

static Value skipReshape(Value rows) {
  auto expand = rows.getDefiningOp<tensor::ExpandShapeOp>();
  return expand && expand->hasOneUse() ? expand.getSrc() : rows;
}

/// If the scalars `whole` and `row` of `user` are an element of a tensor and
/// the reduction of its row by `Combiner`: that reduction.
template <typename Combiner>
static linalg::GenericOp matchRowReduction(linalg::GenericOp user, Value whole,
                                           Value row, double neutral) {
  OpOperand *elements = getOperandOf(user, whole),
            *rows = getOperandOf(user, row);
  if (!elements || !rows ||
      !user.getMatchingIndexingMap(elements).isIdentity() ||
      !user.getIndexingMapsArray().back().isIdentity())
    return {};
  auto op = skipReshape(rows->get()).getDefiningOp<linalg::GenericOp>();
  if (!op || op.getNumReductionLoops() != 1 || op->getNumOperands() != 2 ||
      op->getOperand(0) != elements->get() ||
      !op.getIndexingMapsArray().front().isIdentity() ||
      op.getBody()->getOperations().size() != 2 ||
      getLargeLoops(op, op.getDpsInitOperand(0)) != getLargeLoops(user, rows))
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

static unsigned getReducedDim(linalg::GenericOp op) {
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  return dims.front();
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
