//===- ChooseCollectives.cpp - From reshards to their steps ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Graph.h"
#include "Sharding/Reshard.h"
#include "Utils/Devices.h"
#include "Utils/PassDetail.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_CHOOSECOLLECTIVESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

/// Up to this size an all-reduce costs more in waiting than it would in being
/// copied.
constexpr double smallBytes = 16 << 10;
constexpr double maxBucketBytes = 1 << 20;

static void expand(const Grid &grid, ConstrainOp op) {
  OpBuilder builder(op);
  Value value = op.getInput();
  for (const Step &step : planReshard(grid, op.getType(), grid.getLayout(value),
                                      grid.getLayout(op))) {
    auto next =
        ConstrainOp::create(builder, op.getLoc(), value,
                            grid.write(step.result), grid.getMesh().getRef());
    next.setStep(step.kind);
    next->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    // The cause of the constraint explains only the steps that combine.
    if (grid.getLayout(op.getInput()).partial && !grid.getLayout(value).partial)
      next->setAttr(PdevDialect::causeAttrName,
                    builder.getStringAttr("the op's result is needed as " +
                                          grid.describe(grid.getLayout(op))));
    value = next;
  }
  op.replaceAllUsesWith(value);
  op.erase();
}

namespace {
/// Delays small all-reduces, and the small ops that wait for them, until
/// something larger needs one. Those that have come together by then are
/// joined.
class Combiner {
public:
  explicit Combiner(const Grid &grid) : grid(grid) {}
  void run(Block &block);

private:
  double getBytes(Value value) const {
    return hasLayout(value.getType())
               ? grid.getBytes(value.getType(), grid.getLayout(value))
               : 0;
  }
  bool isSmallAllReduce(Operation *op) const;
  bool waits(Operation *op) const;
  bool canWait(Operation *op) const;
  void flush(Operation *before);

  const Grid &grid;
  SmallVector<ConstrainOp> bucket;
  double bucketBytes = 0;
  SmallVector<Operation *> delayed;
  /// Their results, and the variables that they use.
  DenseSet<Value> pending;
};
} // namespace

bool Combiner::isSmallAllReduce(Operation *op) const {
  auto step = dyn_cast<ConstrainOp>(op);
  return step && step.getStep() == ReshardStep::AllReduce &&
         step.getType().hasStaticShape() && getBytes(step) <= smallBytes;
}

bool Combiner::waits(Operation *op) const {
  return llvm::any_of(getInputs(op), [&](OpOperand *use) {
    return pending.contains(use->get());
  });
}

/// A check guards the ops after it, so it cannot fall behind them.
bool Combiner::canWait(Operation *op) const {
  return op->getNextNode() && !isSmallAllReduce(op) &&
         (isa<AssignVariableOp, ReadVariableOp>(op) ||
          isMemoryEffectFree(op)) &&
         llvm::all_of(op->getResults(), [&](Value result) {
           return getBytes(result) <= 4 * smallBytes;
         });
}

void Combiner::flush(Operation *before) {
  using Kind = std::tuple<AxisSet, Reduction, Type>;
  llvm::MapVector<Kind, SmallVector<ConstrainOp>> kinds;
  for (ConstrainOp op : bucket) {
    Layout from = grid.getLayout(op.getInput());
    kinds[{from.partial & ~grid.getLayout(op).partial, from.reduction,
           op.getType().getElementType()}]
        .push_back(op);
  }
  for (auto &[kind, ops] : kinds) {
    for (ConstrainOp op : ops) {
      op->moveBefore(before);
      op.setJoined(op != ops.back());
    }
  }
  for (Operation *op : delayed)
    op->moveBefore(before);
  bucket.clear();
  bucketBytes = 0;
  delayed.clear();
  pending = {};
}

void Combiner::run(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!bucket.empty() && waits(&op) && canWait(&op)) {
      delayed.push_back(&op);
      pending.insert_range(op.getResults());
      for (OpOperand *use : getInputs(&op))
        if (isa<VariableType>(use->get().getType()))
          pending.insert(use->get());
      continue;
    }
    if (!bucket.empty() &&
        (!op.getNextNode() || bucketBytes > maxBucketBytes || waits(&op)))
      flush(&op);
    if (isSmallAllReduce(&op)) {
      bucketBytes += getBytes(bucket.emplace_back(&op));
      pending.insert(op.getResult(0));
    }
  }
}

namespace {
struct ChooseCollectives
    : pdev::impl::ChooseCollectivesPassBase<ChooseCollectives> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp function : getPartitionedFunctions(getOperation())) {
      Grid grid(getPartitionMesh(function));
      function.walk([&](ConstrainOp op) { expand(grid, op); });
      if (combine)
        function.walk([&](Block *block) { Combiner(grid).run(*block); });
    }
  }
};
} // namespace
