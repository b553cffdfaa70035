//===- BatchAnalysis.h - Which ops can run on part of the batch -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_BATCHANALYSIS_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_BATCHANALYSIS_H

#include "ParallelDevice/Transforms/Sharding/FactorRule.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev::pipelining {

/// A dimension or a factor that has `block` elements for each row of the batch.
struct Cut {
  bool operator==(const Cut &) const = default;

  int index;
  int64_t block;
};

/// A constraint is about devices, so microbatches pass through it.
sharding::FactorRule getRule(Operation *op);

/// The cut of a tensor of an op whose factor is cut, if it has that factor.
std::optional<Cut> getTensorCut(const sharding::TensorRule &tensor, Cut factor);

/// The factor that a cut of `tensor` leads to, if each piece of the op then
/// needs only the same piece of every operand.
std::optional<Cut> getFactorCut(const sharding::FactorRule &rule,
                                const sharding::TensorRule &tensor, Cut dim);

/// The arguments with `pdev.batch`, or else the first.
SmallVector<BlockArgument> getBatchArguments(func::FuncOp function);

/// Whether it is or contains a matmul or a convolution.
bool multiplies(Operation *op);

/// What a value is to the loop over microbatches.
struct Role {
  enum Kind : uint8_t {
    /// It is computed once, before the loop.
    Before,
    /// Each microbatch computes all of it.
    Uniform,
    /// Each microbatch computes its own rows.
    Rows,
    /// Each microbatch computes a term of it.
    Partial,
    /// It is computed once, after the loop.
    After,
  };

  bool isInLoop() const { return kind != Before && kind != After; }

  Kind kind = Before;
  /// Of rows.
  Cut cut = {};
  /// Of a partial value.
  Reduction reduction = Reduction::Sum;
  /// Its rows follow from the inputs with little work, so all of them can be
  /// had before the loop too.
  bool isEarly = false;
  /// Outside the loop: it still has all rows of the batch.
  bool hasAllRows = false;
  /// After the loop: it comes from a total for each feature, and not just from
  /// scalars such as a norm.
  bool isStatistic = false;
  /// The op that needed all rows, on the way to this value.
  Operation *cause = nullptr;
};

/// Microbatching is sharding along an axis that runs in time. So this follows
/// the batch through the ops' sharding rules.
class BatchAnalysis {
public:
  /// Reports the op that keeps the batch from running in pieces, if any.
  LogicalResult run(func::FuncOp function, ArrayRef<BlockArgument> batch);

  /// How control flow that runs before the loop could give `result` in pieces,
  /// as the rounds of a random generator can. It extends this analysis.
  std::optional<BatchAnalysis> cutControlFlow(OpResult result, Cut cut) const;

  Role getRole(Value value) const {
    return outer && !roles.contains(value) ? outer->getRole(value)
                                           : roles.lookup(value);
  }
  /// `Before`, `After`, or `Rows` for any op in the loop.
  Role::Kind getTime(Operation *op) const { return times.lookup(op); }
  /// For an op that works on rows.
  std::optional<Cut> getFactor(Operation *op) const {
    auto found = factors.find(op);
    return found == factors.end() ? std::nullopt : std::optional(found->second);
  }
  /// Whether `op` is control flow that has rows inside.
  bool isEntered(Operation *op) const { return entered.contains(op); }

private:
  struct Inputs;

  Inputs summarize(Operation *op) const;
  void assign(Operation *op, Role::Kind time, Role role);
  bool followRule(Operation *op);
  void assignWhole(Operation *op, bool mixesRows);
  bool followTerms(Operation *op, bool isStrict);
  /// These return the op that needs all rows, or null.
  Operation *visitNested(Operation *op, bool isStrict);
  Operation *visitControlFlow(Operation *op, bool isStrict);
  Operation *followControlFlow(Operation *op);
  LogicalResult refuse(Operation *cause, Operation *user) const;
  LogicalResult visitAfter(Operation *op, const Inputs &inputs,
                           Operation *cause);
  LogicalResult visit(Operation *op);
  LogicalResult visitAll(func::FuncOp function, ArrayRef<BlockArgument> batch);

  const BatchAnalysis *outer = nullptr;
  DenseMap<Value, Role> roles;
  DenseMap<Operation *, Role::Kind> times;
  DenseMap<Operation *, Cut> factors;
  DenseSet<Operation *> entered;
  /// Once known: the values that the loop depends on.
  std::optional<DenseSet<Value>> needed;
  /// The variables that are read or written after the loop.
  DenseSet<Value> lateReads, lateWrites;
  int64_t numRows = 0;
  bool hasLateEffect = false, hasLateCheck = false;
  bool hasStages = false, hasChanged = false;
};

} // namespace mlir::pdev::pipelining

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_BATCHANALYSIS_H
