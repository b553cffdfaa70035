//===- LinearIndex.cpp - An index as a sum of multiples of loops ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/LinearIndex.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::pdev;

static bool addTerms(LinearIndex &sum, AffineExpr expr, int64_t factor) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return !llvm::AddOverflow(sum.steps[loop.getPosition()], factor,
                              sum.steps[loop.getPosition()]);
  auto scale = [&](AffineExpr by) {
    auto constant = dyn_cast<AffineConstantExpr>(by);
    return constant && !llvm::MulOverflow(factor, constant.getValue(), factor);
  };
  if (isa<AffineConstantExpr>(expr))
    return scale(expr) &&
           !llvm::AddOverflow(sum.constant, factor, sum.constant);
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (expr.getKind() == AffineExprKind::Add)
    return addTerms(sum, binary.getLHS(), factor) &&
           addTerms(sum, binary.getRHS(), factor);
  return expr.getKind() == AffineExprKind::Mul && scale(binary.getRHS()) &&
         addTerms(sum, binary.getLHS(), factor);
}

std::optional<LinearIndex> LinearIndex::get(AffineExpr expr, size_t loopCount) {
  LinearIndex sum{SmallVector<int64_t>(loopCount)};
  if (!expr || !addTerms(sum, expr, 1))
    return std::nullopt;
  return sum;
}
