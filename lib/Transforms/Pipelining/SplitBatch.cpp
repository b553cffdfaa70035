//===- SplitBatch.cpp - A loop over microbatches --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "Pipelining/Branches.h"
#include "Pipelining/Linearity.h"
#include "Pipelining/MicrobatchBuilder.h"
#include "Sharding/Graph.h"
#include "Sharding/Rules/Shared.h"
#include "Utils/Devices.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_SPLITBATCHPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;
using namespace mlir::pdev::sharding;

/// Control flow that only reads a variable is then free to run in a microbatch,
/// and on any stage.
static void hoistReads(func::FuncOp function) {
  for (Operation &op : function.front()) {
    DenseSet<Value> assigned;
    op.walk([&](AssignVariableOp assign) {
      assigned.insert(assign.getVariable());
    });
    op.walk([&](ReadVariableOp read) {
      if (read != &op && !assigned.contains(read.getVariable()) &&
          read.getVariable().getParentBlock() == op.getBlock())
        read->moveBefore(&op);
    });
  }
}

static FailureOr<int64_t> countRows(func::FuncOp function,
                                    ArrayRef<BlockArgument> batch) {
  if (batch.empty())
    return emitError(function.getLoc(),
                     "the function has no argument, and so no batch");
  for (BlockArgument argument : batch) {
    auto reject = [&] {
      return emitError(argument.getLoc(), "the batch is argument ")
             << argument.getArgNumber() << ", but that ";
    };
    ArrayRef<int64_t> shape = getShape(argument.getType());
    if (!isa<RankedTensorType>(argument.getType()) || shape.empty())
      return reject() << "is a "
                      << (isa<VariableType>(argument.getType()) ? "variable"
                                                                : "scalar")
                      << "; name the batch with --batch";
    if (ShapedType::isDynamic(shape.front()))
      return reject() << "has a dynamic number of rows; give it an input type";
    if (int64_t rows = getShape(batch.front().getType()).front();
        shape.front() != rows)
      return reject() << "has " << shape.front() << " rows, and argument "
                      << batch.front().getArgNumber() << " has " << rows
                      << "; name the batch with --batch";
  }
  return getShape(batch.front().getType()).front();
}

namespace {

class BatchSplitter {
public:
  BatchSplitter(func::FuncOp function, const BatchAnalysis &analysis,
                const Grid &grid)
      : function(function), analysis(analysis), grid(grid) {}

  LogicalResult run(int64_t rows, int64_t count);

private:
  bool isAfter(OpOperand &use) const {
    Operation *user = function.front().findAncestorOpInBlock(*use.getOwner());
    return isa<func::ReturnOp>(user) || analysis.getTime(user) == Role::After;
  }
  LogicalResult findResults();
  Value createStart(PieceBuilder &b, Value result) const;
  Value addStart(PieceBuilder &b, Value result, Value total) const;
  ValueRange createLoop(PieceBuilder &b, int64_t begin, int64_t end,
                        ValueRange starts) const;

  mutable func::FuncOp function;
  const BatchAnalysis &analysis;
  const Grid &grid;
  SmallVector<Operation *> inLoop;
  /// The values of those ops that are used after the loop.
  SmallVector<Value> results;
};

} // namespace

LogicalResult BatchSplitter::findResults() {
  for (Operation *op : inLoop) {
    for (Value result : op->getResults()) {
      Role role = analysis.getRole(result);
      if (role.isEarly || llvm::none_of(result.getUses(), [&](OpOperand &use) {
            return isAfter(use);
          }))
        continue;
      if (role.kind != Role::Uniform &&
          ShapedType::isDynamicShape(getShape(result.getType())))
        return emitError(op->getLoc(), "microbatches cannot be joined into a "
                                       "result whose size is dynamic");
      results.push_back(result);
    }
  }
  return success();
}

Value BatchSplitter::createStart(PieceBuilder &b, Value result) const {
  Role role = analysis.getRole(result);
  if (role.kind == Role::Partial)
    return MicrobatchBuilder::createNeutral(b, result.getType(),
                                            role.reduction);
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (!type)
    return arith::ConstantOp::create(b, b.getZeroAttr(result.getType()));
  return tensor::EmptyOp::create(b, type,
                                 Values(type.getNumDynamicDims(), b.index(0)));
}

/// Adds what a reduction starts from, which no microbatch has counted.
Value BatchSplitter::addStart(PieceBuilder &b, Value result,
                              Value total) const {
  Role role = analysis.getRole(result);
  if (!analysis.getFactor(result.getDefiningOp()))
    return total;
  FactorRule rule = FactorRule::get(result.getDefiningOp());
  for (const TensorRule &tensor : rule.getOperands())
    if (role.kind == Role::Partial && tensor.initializes == result &&
        !isNothing(tensor.value))
      return MicrobatchBuilder::combine(b, tensor.value, total, role.reduction);
  return total;
}

ValueRange BatchSplitter::createLoop(PieceBuilder &b, int64_t begin,
                                     int64_t end, ValueRange starts) const {
  b.setLoc(function.getLoc());
  Value lower = b.index(begin), upper = b.index(end), step = b.index(1);
  auto loop =
      scf::ForOp::create(b, lower, upper, step, starts,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  loop->setAttr(PdevDialect::microbatchesAttrName,
                function->getAttr(PdevDialect::microbatchesAttrName));

  MicrobatchBuilder microbatch(analysis, grid, loop.getBody(), begin);
  DenseMap<Value, size_t> places;
  for (auto [place, result] : llvm::enumerate(results))
    places[result] = place;
  Values next(loop.getRegionIterArgs());
  for (Operation *op : inLoop) {
    microbatch.add(op);
    // At once, so that a term need not be kept.
    for (Value result : op->getResults()) {
      if (!places.contains(result))
        continue;
      Role role = analysis.getRole(result);
      Value &own = next[places[result]], local = microbatch.getLocal(result);
      own = role.kind == Role::Rows ? microbatch.insertRows(result, own)
            : role.kind == Role::Partial
                ? MicrobatchBuilder::combine(microbatch.b, own, local,
                                             role.reduction)
                : local;
    }
  }
  scf::YieldOp::create(microbatch.b, function.getLoc(), next);
  return loop.getResults();
}

LogicalResult BatchSplitter::run(int64_t rows, int64_t count) {
  Block &body = function.front();
  SmallVector<Operation *> after;
  for (Operation &op : body.without_terminator())
    if (Role::Kind time = analysis.getTime(&op); time != Role::Before)
      (time == Role::After ? after : inLoop).push_back(&op);
  if (failed(findResults()))
    return failure();

  Block loops;
  PieceBuilder b(grid, &loops, 0, function.getLoc());
  Values totals = llvm::map_to_vector(results, [&](Value result) {
    b.setLoc(result.getLoc());
    return createStart(b, result);
  });
  // The first microbatches have one more row, and so a loop of their own.
  for (auto [begin, end] :
       {std::pair(int64_t{0}, rows % count), {rows % count, count}})
    if (begin < end)
      totals = createLoop(b, begin, end, totals);
  for (auto [result, total] : llvm::zip_equal(results, totals)) {
    b.setLoc(result.getLoc());
    result.replaceUsesWithIf(addStart(b, result, total), [&](OpOperand &use) {
      return body.findAncestorOpInBlock(*use.getOwner()) && isAfter(use);
    });
  }
  body.getOperations().splice(body.back().getIterator(), loops.getOperations());
  for (Operation *op : after)
    op->moveBefore(&body.back());

  // What is left of the whole batch serves the ops that go first.
  DenseSet<Operation *> replaced(llvm::from_range, inLoop);
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (replaced.contains(op) ? op->use_empty() : isOpTriviallyDead(op))
      op->erase();
  });
  return success();
}

static LogicalResult splitBatch(func::FuncOp function) {
  auto asked =
      function->getAttrOfType<IntegerAttr>(PdevDialect::microbatchesAttrName);
  if (getNumStages(function) > 1)
    flattenUpdates(function);
  if (asked || getNumStages(function) > 0)
    hoistReads(function);
  if (!asked || asked.getInt() == 1)
    return success();

  SmallVector<BlockArgument> batch = getBatchArguments(function);
  FailureOr<int64_t> rows = countRows(function, batch);
  if (failed(rows))
    return failure();
  OpBuilder builder(function.getContext());
  int64_t count = std::clamp<int64_t>(*rows, 1, asked.getInt());
  function->setAttr(PdevDialect::microbatchesAttrName,
                    builder.getI64IntegerAttr(count));
  if (count == 1)
    return success();

  BatchAnalysis analysis;
  if (failed(analysis.run(function, batch)))
    return failure();
  OwningOpRef<MeshOp> time =
      MeshOp::create(builder, function.getLoc(), "time",
                     builder.getStrArrayAttr({"microbatch"}), ArrayRef(count),
                     builder.getArrayAttr({}));
  return BatchSplitter(function, analysis, Grid(*time)).run(*rows, count);
}

namespace {

struct SplitBatch : pdev::impl::SplitBatchPassBase<SplitBatch> {
  void runOnOperation() override {
    for (func::FuncOp function : getPartitionedFunctions(getOperation()))
      if (failed(splitBatch(function)))
        return signalPassFailure();
  }
};

} // namespace
