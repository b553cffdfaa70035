//===- Factors.h - The splits of an op's factors --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_FACTORS_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_FACTORS_H

#include "ParallelDevice/Transforms/Sharding/FactorRule.h"

namespace mlir::pdev::sharding {

/// A split for each factor of one op. No axis splits two of them.
class FactorSplits {
public:
  /// `used` are axes that no factor may take.
  FactorSplits(const Grid &grid, const FactorRule &rule, AxisSet used = 0)
      : grid(grid), rule(rule), splits(rule.factors.size()), used(used) {}

  /// Takes from a tensor's layout what agrees with the tensors before it.
  void adopt(const TensorRule &tensor, const Layout &layout);
  /// The same, from only the dimensions that say all about their factors.
  void adoptExactly(const TensorRule &tensor, const Layout &layout);
  /// Moves the axes of an operand's dimensions that must be whole to another of
  /// its dimensions, since an all-to-all costs far less than a gather.
  void rescue(const TensorRule &tensor, const Layout &layout);

  Split getSplit(const DimRule &dim, int64_t size) const;
  /// What the op needs of an operand that is in the layout `held`, or gives as
  /// a result.
  Layout getLayout(const TensorRule &tensor, const Layout &held) const;
  AxisSet getAxes(bool Factor::*kind) const;
  /// Into how many parts the work is split.
  double getNumParts() const;

private:
  const Grid &grid;
  const FactorRule &rule;
  SmallVector<Split, 4> splits;
  AxisSet used;
};

/// The indices of an op's operands, from the one that spans the most factors.
/// Among equals that is the first, which for most ops is the data and not the
/// weights.
SmallVector<size_t> rankOperands(const FactorRule &rule);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_FACTORS_H
