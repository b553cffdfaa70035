//===- FactorRule.h - Which dimensions of an op are split together --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_SHARDING_FACTORRULE_H
#define PARALLELDEVICE_TRANSFORMS_SHARDING_FACTORRULE_H

#include "ParallelDevice/Transforms/Sharding/PieceBuilder.h"

namespace mlir::pdev::sharding {

/// How a dimension follows a factor of its op: in `[m, k] x [k, n] -> [m, n]`,
/// the factors are m, k and n. A dimension that has none, and is not shifted,
/// must be whole.
struct DimRule {
  static constexpr int none = -1;

  /// The dimension is this many times as long as the factor, as in a reshape.
  DimRule scaled(int64_t by) const { return {factor, by, false}; }
  /// The op fetches the range that it needs of an operand's dimension, which
  /// may therefore have any split. The factor only says which split suits it.
  DimRule shifted() const { return {factor, 1, true}; }
  bool isTied() const { return factor != none && !isShifted; }

  int factor = none;
  int64_t scale = 1;
  bool isShifted = false;
};
using DimRules = SmallVector<DimRule, 4>;

struct Factor {
  /// Splitting it makes the results partial.
  bool isReduced = false;
  /// Splitting it makes the op communicate by itself.
  bool communicates = false;
  bool isWhole = false;
  int64_t size = 0;
};

struct TensorRule {
  Value value;
  /// Null for a result.
  OpOperand *use;
  DimRules dims;
  /// Of a result: how its partial values combine.
  Reduction reduction = Reduction::Sum;
  /// Of an operand: the result that starts from it, and so must count it once.
  Value initializes = {};
  /// Of an operand: the result is a sum of such, so partial sums can pass
  /// through.
  bool isAddend = false;
};

class FactorRule {
public:
  /// The rule of any op. Its operands include the tensors that its regions use.
  static FactorRule get(Operation *op);
  /// That `target` is the operand in the same layout.
  static FactorRule getIdentity(OpOperand &use, Value target);

  DimRule addFactor(Factor factor = {});
  DimRules addFactors(size_t count);
  /// All tensors get the same factors.
  void tieAll();
  Factor &operator[](DimRule dim) { return factors[dim.factor]; }
  TensorRule &operator[](OpOperand &use);
  TensorRule &operator[](Value result);

  ArrayRef<TensorRule> getOperands() const {
    return ArrayRef(tensors).take_front(numOperands);
  }
  ArrayRef<TensorRule> getResults() const {
    return ArrayRef(tensors).drop_front(numOperands);
  }

  SmallVector<Factor, 4> factors;
  /// The operands, and then the results.
  SmallVector<TensorRule, 3> tensors;
  size_t numOperands = 0;

private:
  void add(Value value, OpOperand *use);
  /// Gives the factors their sizes, and drops those that cannot be split.
  void finish();
};

} // namespace mlir::pdev::sharding

#include "ParallelDevice/Transforms/Sharding/Interfaces.h.inc"

#endif // PARALLELDEVICE_TRANSFORMS_SHARDING_FACTORRULE_H
