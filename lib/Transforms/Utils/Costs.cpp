//===- Costs.cpp - Counts of an op's work ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Transforms/Costs.h"

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::pdev;

std::optional<int64_t> pdev::getTripCount(Operation *loop) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  std::optional<APInt> count =
      counted ? counted.getStaticTripCount() : std::nullopt;
  return count ? std::optional<int64_t>(count->getLimitedValue(INT64_MAX))
               : std::nullopt;
}

std::optional<pd::Interval> pdev::getTicks(Operation *op) {
  auto branch = dyn_cast<scf::IfOp>(op);
  auto loop = dyn_cast<scf::ForOp>(branch ? op->getParentOp() : op);
  std::optional<int64_t> count = loop ? getTripCount(loop) : std::nullopt,
                         begin = count
                                     ? getConstantIntValue(loop.getLowerBound())
                                     : std::nullopt;
  if (!begin || !isOneInteger(loop.getStep()) || !llvm::isUInt<32>(*begin) ||
      !llvm::isUInt<32>(*count))
    return std::nullopt;
  if (!branch)
    return pd::Interval{*begin, *count};

  auto test = branch.getCondition().getDefiningOp<arith::CmpIOp>();
  std::optional<int64_t> bound = test && test.getLhs() == loop.getInductionVar()
                                     ? getConstantIntValue(test.getRhs())
                                     : std::nullopt;
  if (!bound)
    return std::nullopt;
  int64_t below = std::clamp(*bound, *begin, *begin + *count) - *begin;
  if (test.getPredicate() == arith::CmpIPredicate::slt)
    return pd::Interval{*begin, below};
  if (test.getPredicate() == arith::CmpIPredicate::sge)
    return pd::Interval{*begin + below, *count - below};
  return std::nullopt;
}

/// Of the ticks of its loop, the share in which `op` runs `region`, if known.
static std::optional<double> getShare(Operation *op, Region &region) {
  std::optional<pd::Interval> ticks =
      isa<scf::IfOp>(op) ? getTicks(op) : std::nullopt;
  if (!ticks)
    return std::nullopt;
  double share =
      static_cast<double>(ticks->size) /
      std::max(static_cast<double>(*getTripCount(op->getParentOp())), 1.0);
  return region.getRegionNumber() == 0 ? share : 1 - share;
}

static double multiply(ArrayRef<int64_t> sizes) {
  double product = 1;
  for (int64_t size : sizes)
    product *= ShapedType::isDynamic(size) ? 1 : static_cast<double>(size);
  return product;
}

static double countFloats(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  if (!getElementTypeOrSelf(value).isFloat())
    return 0;
  return tensor ? multiply(tensor.getShape()) : 1;
}

static double countConvolution(ConvolutionOp op) {
  ConvolutionOp::Labels labels = op.getLabels();
  double flops = 2 * countFloats(op);
  for (auto [label, size] :
       llvm::zip_equal(labels.kernel, op.getKernel().getType().getShape()))
    if (llvm::isDigit(label) || !labels.result.contains(label))
      flops *= multiply(size);
  // The zeros of a dilated input are skipped.
  return flops / multiply(op.getInputDilations());
}

double pdev::countFlops(Operation *op) {
  double nested = 0;
  for (Region &region : op->getRegions()) {
    double sum = 0;
    for (Operation &inner : region.getOps())
      sum += countFlops(&inner);
    std::optional<double> share = getShare(op, region);
    nested = isa<scf::IfOp, scf::IndexSwitchOp>(op) && !share
                 ? std::max(nested, sum)
                 : nested + sum * share.value_or(1);
  }
  return llvm::TypeSwitch<Operation *, double>(op)
      .Case([&](linalg::LinalgOp structured) {
        return nested * multiply(structured.getStaticLoopRanges());
      })
      .Case(countConvolution)
      .Case([](ScanOp scan) { return countFloats(scan); })
      .Case([](ScatterOp scatter) {
        return scatter.getReduction() ? countFloats(scatter.getUpdates()) : 0;
      })
      .Case<arith::ConstantOp, arith::SelectOp, CastOpInterface>(
          [](Operation *) { return 0; })
      .Default([&](Operation *) {
        if (isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
                op->getDialect()))
          return countFloats(op->getResult(0));
        return nested * static_cast<double>(getTripCount(op).value_or(1));
      });
}
