//===- Reductions.cpp - Reductions over axes ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FunctionImporter.h"
#include "OpImporter.h"
#include "Ops/Shared.h"
#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::pdev::tf;

/// Sums along `axis`, and keeps it, if `size` is 1 at run time.
static Tensor sumIfStretched(OpImporter &op, const Tensor &input, int64_t axis,
                             OpFoldResult size) {
  Sizes sizes = op.getSizes(input);
  sizes[axis] = size;
  return input.like(choose(
      op, op.size(size) == 1,
      [&] {
        return op.reshape(op.reduce(input, axis, Combiner::Sum), sizes).value;
      },
      [&] { return input.value; }));
}

/// For a reduction of all elements. Loss scaling asks whether a sparse gradient
/// is finite by replacing rows of a tensor of `true`. The rows that end up
/// there give the same answer, and keep the batch's split.
static Tensor skipScatter(OpImporter &op, const Tensor &input,
                          Combiner combiner) {
  auto scatter = input.value.getDefiningOp<pdev::ScatterOp>();
  if (!scatter || !input.getElementType().isInteger(1) ||
      scatter.getReduction() || scatter.getNumCoordinates() != 1 ||
      scatter.getIndices().getType().getRank() != 2 ||
      input.getShape().front() < 1)
    return input;
  Value dest = scatter.getDest();
  if (auto fill = dest.getDefiningOp<linalg::FillOp>())
    dest = fill.value();
  bool neutral = combiner == Combiner::Min;
  if (APInt bit; !matchPattern(dest, m_ConstantInt(&bit)) || bit != neutral)
    return input;

  Tensor indices{scatter.getIndices()},
      updates = input.like(scatter.getUpdates());
  Sizes sizes = op.getSizes(updates);
  auto getRow = [&] { return convert(op.position(0), op.getI64Type()); };
  Tensor lastRows =
      op.scatter(op.fill(op.getSizes(input).front(),
                         convert(op.size(-1), op.getI64Type())),
                 indices,
                 op.generate(sizes.front(), {},
                             [&](ArrayRef<Scalar>) { return getRow(); }),
                 Combiner::Max);
  Tensor winners =
      op.gather(lastRows, op.reshape(indices, sizes.front()), 0, 0);
  return op.generate(
      sizes, {{updates, op.getLoops(0, updates.getRank())}, {winners, {0}}},
      [&](ArrayRef<Scalar> x) {
        return select(x[1] == getRow(), x[0], neutral);
      });
}

static Lowered lowerReduction(OpImporter &op, Combiner combiner, bool isMean) {
  Tensor input = op.operands[0];
  PDEV_TRY(axes, getAxesOperand(op, 1, input.getRank()));
  for (auto [axis, size] :
       llvm::zip(llvm::seq(input.getRank()),
                 op.state.summedSizes.lookup(op.getSource()->getOperand(1))))
    if (size)
      input = sumIfStretched(op, input, axis, size);
  if (std::ssize(axes) == input.getRank())
    input = skipScatter(op, input, combiner);
  Type element = input.getElementType();
  // The sum behind an integer mean must not wrap.
  if (isMean && !element.isFloat())
    input = op.convert(input, input.isUnsigned ? op.getIntegerType(64, false)
                                               : op.getI64Type());
  Tensor result = op.reduce(input, axes, combiner);
  Sizes sizes = op.getSizes(input), reduced;
  for (int64_t axis : axes)
    reduced.push_back(std::exchange(sizes[axis], op.getIndexAttr(1)));
  if (isMean) {
    Scalar count = op.product(reduced);
    if (!element.isFloat())
      count = max(count, 1);
    count = convert(count, result.getElementType());
    result = op.map(result, [&](ArrayRef<Scalar> x) {
      return convert(x[0] / count, element);
    });
  }
  return op.getBool("keep_dims") ? op.reshape(result, sizes) : result;
}

static Lowering reduction(Combiner combiner, bool isMean = false) {
  return computeInF32(
      [=](OpImporter &op) { return lowerReduction(op, combiner, isMean); });
}

static Lowering scan(Combiner combiner) {
  return computeInF32([=](OpImporter &op) -> Lowered {
    PDEV_TRY(axis, op.getAxisOperand(1, op.operands[0].getRank()));
    return op.scan(op.operands[0], axis, combiner, op.getBool("exclusive"),
                   op.getBool("reverse"));
  });
}

static Lowered lowerL2Loss(OpImporter &op) {
  Tensor halves =
      op.map(op.operands, [](ArrayRef<Scalar> x) { return x[0] * x[0] * 0.5; });
  return op.reduce(halves, op.getLoops(0, halves.getRank()), Combiner::Sum);
}

static Lowered lowerNorm(OpImporter &op) {
  op.operands[0] =
      op.map(op.operands[0], [](ArrayRef<Scalar> x) { return x[0] * x[0]; });
  PDEV_TRY(sums, lowerReduction(op, Combiner::Sum, /*isMean=*/false));
  return op.map(sums,
                [](ArrayRef<Scalar> x) { return x[0].apply<math::SqrtOp>(); });
}

OpFamily mlir::pdev::tf::getReductionOps() {
  return {
      "Reductions",
      {
          {"Sum", "Ti->T", Numbers, reduction(Combiner::Sum)},
          {"Mean", "Ti->T", Numbers, reduction(Combiner::Sum, /*isMean=*/true)},
          {"Prod", "Ti->T", Numbers, reduction(Combiner::Product)},
          {"Max", "Ti->T", Numbers, reduction(Combiner::Max)},
          {"Min", "Ti->T", Numbers, reduction(Combiner::Min)},
          {"Any", "Ti->T", Bools, reduction(Combiner::Max)},
          {"All", "Ti->T", Bools, reduction(Combiner::Min)},
          {"L2Loss", "T->T", Floats, computeInF32(lowerL2Loss)},
          {"EuclideanNorm", "Ti->T", Floats, computeInF32(lowerNorm)},
          {"Cumsum", "Ti->T", Numbers, scan(Combiner::Sum)},
          {"Cumprod", "Ti->T", Numbers, scan(Combiner::Product)},
      }};
}
