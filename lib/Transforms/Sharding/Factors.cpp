//===- Factors.cpp - The splits of an op's factors ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Factors.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

void FactorSplits::adopt(const TensorRule &tensor, const Layout &layout) {
  for (auto [dim, split] : llvm::zip_equal(tensor.dims, layout.dims)) {
    if (split.isWhole() || dim.factor == DimRule::none)
      continue;
    int64_t size = rule.factors[dim.factor].size;
    bool keepsBlocks = dim.isTied() && split.block % dim.scale == 0;
    grid.extend(
        splits[dim.factor],
        grid.normalize({split.axes, keepsBlocks ? split.block / dim.scale : 1},
                       size),
        size, used);
  }
}

void FactorSplits::adoptExactly(const TensorRule &tensor,
                                const Layout &layout) {
  for (auto [dim, split] : llvm::zip_equal(tensor.dims, layout.dims))
    if (dim.isTied() && dim.scale == 1)
      grid.extend(splits[dim.factor], split, rule.factors[dim.factor].size,
                  used);
}

void FactorSplits::rescue(const TensorRule &tensor, const Layout &layout) {
  auto getRoom = [&](const DimRule &dim) -> int64_t {
    if (!dim.isTied() || rule.factors[dim.factor].isReduced ||
        rule.factors[dim.factor].communicates)
      return 0;
    const Split &split = splits[dim.factor];
    return rule.factors[dim.factor].size / split.block /
           grid.getCount(split.axes);
  };
  for (auto [dim, split] : llvm::zip_equal(tensor.dims, layout.dims)) {
    if (dim.factor != DimRule::none || dim.isShifted)
      continue;
    for (Axis axis : split.axes) {
      const DimRule &best = *llvm::max_element(
          tensor.dims, [&](const DimRule &a, const DimRule &b) {
            return getRoom(a) < getRoom(b);
          });
      if ((used & toSet(axis)) || getRoom(best) < 2)
        continue;
      Split &target = splits[best.factor];
      target.axes.push_back(axis);
      target = grid.normalize(target, rule.factors[best.factor].size);
      used |= toSet(axis);
    }
  }
}

Split FactorSplits::getSplit(const DimRule &dim, int64_t size) const {
  if (dim.factor == DimRule::none || splits[dim.factor].isWhole())
    return {};
  const Split &split = splits[dim.factor];
  return grid.normalize(
      {split.axes, dim.isShifted ? 1 : split.block * dim.scale}, size);
}

Layout FactorSplits::getLayout(const TensorRule &tensor,
                               const Layout &held) const {
  ArrayRef<int64_t> shape = getShape(tensor.value.getType());
  Layout layout(shape.size());
  for (auto [split, dim, size] :
       llvm::zip_equal(layout.dims, tensor.dims, shape))
    if (dim.isTied())
      split = getSplit(dim, size);
  AxisSet taken = layout.getSplitAxes();
  for (auto [split, dim, own, size] :
       llvm::zip(layout.dims, tensor.dims, held.dims, shape))
    if (dim.isShifted)
      grid.extend(split, own, size, taken);
  if (!tensor.use)
    layout.setPartial(getAxes(&Factor::isReduced), tensor.reduction);
  return layout;
}

AxisSet FactorSplits::getAxes(bool Factor::*kind) const {
  AxisSet axes = 0;
  for (auto [factor, split] : llvm::zip_equal(rule.factors, splits))
    if (factor.*kind)
      axes |= toSet(split.axes);
  return axes;
}

double FactorSplits::getNumParts() const {
  double parts = 1;
  for (auto [factor, split] : llvm::zip_equal(rule.factors, splits))
    if (!split.isWhole())
      parts *=
          static_cast<double>(factor.size) /
          static_cast<double>(grid.getInterval(split, factor.size, 0).size);
  return parts;
}

SmallVector<size_t> sharding::rankOperands(const FactorRule &rule) {
  auto order = llvm::to_vector(llvm::seq(rule.numOperands));
  auto countFactors = [&](size_t index) {
    return llvm::count_if(rule.tensors[index].dims, [](const DimRule &dim) {
      return dim.factor != DimRule::none;
    });
  };
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(countFactors(b), a) < std::pair(countFactors(a), b);
  });
  return order;
}
