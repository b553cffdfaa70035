//===- InsertCommit.cpp - Write variables last ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An op "follows" a variable if it writes it, or must come after an op that
// follows it. A variable is movable if the ops that follow it cannot fail and
// are little work. All such ops move behind the commit, in their order. No op
// that stays depends on one that moves, since it would follow the same
// variable.
//
//===----------------------------------------------------------------------===//

#include "Buffers/KernelOps.h"
#include "Kernels/Products.h"
#include "PassDetail.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "llvm/ADT/SparseBitVector.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_INSERTCOMMITPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// Variables, by their indices among the program's arguments.
using Variables = llvm::SparseBitVector<>;

constexpr double unbounded = std::numeric_limits<double>::infinity();
/// Stands for a size that is known only at run time. It is large, so that such
/// work delays a cancellation only if it is linear in that size, and only to
/// spare the backup of a large variable.
constexpr double guessedSize = 1 << 22;

static double countElements(ArrayRef<int64_t> shape) {
  double count = 1;
  for (int64_t size : shape)
    count *=
        ShapedType::isDynamic(size) ? guessedSize : static_cast<double>(size);
  return count;
}

/// A loop over the size of a buffer ends soon, and one up to any other number
/// may not.
static double estimateTrips(Value lower, Value upper, Value step) {
  std::optional<int64_t> first = getConstantIntValue(lower),
                         end = getConstantIntValue(upper),
                         stride = getConstantIntValue(step);
  if (!first || !stride || *stride <= 0)
    return unbounded;
  if (end)
    return std::max(1.0,
                    (static_cast<double>(*end) - static_cast<double>(*first)) /
                        static_cast<double>(*stride));
  bool isSize = upper.getDefiningOp<memref::DimOp>() ||
                llvm::any_of(upper.getUsers(), llvm::IsaPred<memref::AllocOp>);
  return isSize ? guessedSize : unbounded;
}

/// Whether the buffer will come from the runtime, and not from the arena.
static bool mayRunOutOfMemory(memref::AllocOp alloc) {
  auto loop = alloc->getParentOfType<scf::ForOp>();
  return !alloc.getType().hasStaticShape() ||
         !alloc.getType().getLayout().isIdentity() ||
         (loop &&
          llvm::any_of(loop.getResultTypes(), llvm::IsaPred<MemRefType>));
}

/// In cycles, roughly. It is `unbounded` for an op that may fail, wait or never
/// end.
static double estimateWork(Operation *op) {
  if (isa<CheckOp, SeedOp, exec::AllocateResultOp, exec::ExchangeOp,
          exec::HostCallOp, exec::PrintOp, exec::SortOp, func::CallOp,
          scf::WhileOp>(op))
    return unbounded;
  if (auto alloc = dyn_cast<memref::AllocOp>(op))
    return mayRunOutOfMemory(alloc) ? unbounded : 1;
  if (auto copy = dyn_cast<memref::CopyOp>(op))
    return countElements(
        cast<MemRefType>(copy.getTarget().getType()).getShape());

  double work = 1;
  for (Region &region : op->getRegions())
    for (Operation &nested : region.getOps())
      work += estimateWork(&nested);
  if (work == unbounded)
    return work;
  constexpr double lanes = 8, matmulLanes = 64;
  if (auto kernel = dyn_cast<exec::FusedOp>(op))
    return work + countElements(kernel.getStaticLoopRanges()) / lanes;
  if (auto kernel = dyn_cast<linalg::LinalgOp>(op)) {
    return work * countElements(kernel.getStaticLoopRanges()) /
           (multipliesMatrices(kernel) ? matmulLanes : lanes);
  }
  if (auto loop = dyn_cast<scf::ForOp>(op))
    work *= estimateTrips(loop.getLowerBound(), loop.getUpperBound(),
                          loop.getStep());
  if (auto loop = dyn_cast<scf::ParallelOp>(op))
    for (auto [lower, upper, step] : llvm::zip_equal(
             loop.getLowerBound(), loop.getUpperBound(), loop.getStep()))
      work *= estimateTrips(lower, upper, step);
  return work;
}

/// The most cycles that a cancelled call may wait for, so that a variable needs
/// no backup: about a thousand times what the backup would take, but no less
/// than a millisecond. Past a second, a backup is worth 2% of the call.
static double getWorkLimit(MemRefType variable) {
  constexpr double millisecond = 2e6, second = 2e9;
  double backup = countElements(variable.getShape());
  return std::max(std::clamp(1000 * backup, millisecond, second), 50 * backup);
}

namespace {
/// Finds, for each op of a block in turn, the variables whose writes it must
/// follow: by a value that it uses, or by an access to the same buffer.
class DependenceScan {
public:
  explicit DependenceScan(func::FuncOp program);

  struct Step {
    Operation *op;
    /// `follows` includes `writes`.
    Variables writes, follows;
  };
  Step visit(Operation *op);

private:
  /// What the ops so far that have written or used a buffer follow.
  struct History {
    Variables writers, users;
  };

  /// The arguments, results and allocations that a memref may be a view of.
  DenseMap<Value, SmallVector<Value, 1>> roots;
  DenseMap<Value, History> histories;
  DenseMap<Value, Variables> ofValues;
};
} // namespace

DependenceScan::DependenceScan(func::FuncOp program) {
  BufferViewFlowAnalysis flow(program);
  program.walk([&](Operation *op) {
    if (!isa<exec::AllocateResultOp, exec::ArgumentOp, exec::ExchangeOp,
             exec::ResultOp, memref::AllocOp, memref::AllocaOp>(op))
      return;
    for (Value root : op->getResults())
      for (Value alias : flow.resolve(root))
        roots[alias].push_back(root);
  });
}

DependenceScan::Step DependenceScan::visit(Operation *op) {
  Step step{op};
  // For each buffer that it touches, whether it writes it.
  llvm::SmallDenseMap<Value, bool> accesses;
  op->walk([&](Operation *nested) {
    for (Value operand : nested->getOperands()) {
      if (auto known = ofValues.find(operand); known != ofValues.end())
        step.follows |= known->second;
      auto aliased = roots.find(operand);
      // Views and control flow pass a buffer on without touching it.
      if (aliased == roots.end() || isa<RegionBranchOpInterface>(nested) ||
          isMemoryEffectFree(nested))
        continue;
      bool isWrite = !isa<MemoryEffectOpInterface>(nested) ||
                     hasEffect<MemoryEffects::Write>(nested, operand);
      for (Value root : aliased->second)
        accesses[root] |= isWrite;
    }
  });

  for (auto [root, isWrite] : accesses) {
    const History &history = histories[root];
    step.follows |= isWrite ? history.users : history.writers;
    if (auto argument = root.getDefiningOp<exec::ArgumentOp>();
        argument && isWrite)
      step.writes.set(argument.getIndex());
  }
  step.follows |= step.writes;
  if (step.follows.empty())
    return step;
  for (auto [root, isWrite] : accesses) {
    History &history = histories[root];
    history.users |= step.follows;
    if (isWrite)
      history.writers |= step.follows;
  }
  for (Value result : op->getResults())
    ofValues[result] = step.follows;
  return step;
}

namespace {
struct InsertCommit : pdev::impl::InsertCommitPassBase<InsertCommit> {
  void runOnOperation() override {
    func::FuncOp program = getOperation();
    auto written = program->getAttrOfType<DenseI64ArrayAttr>(
        exec::ExecDialect::writtenAttrName);
    if (!written || !program.getBody().hasOneBlock())
      return;
    Block &body = program.front();

    DependenceScan scan(program);
    std::vector<DependenceScan::Step> steps;
    DenseMap<unsigned, double> work;
    for (Operation &op : body.without_terminator()) {
      DependenceScan::Step step = scan.visit(&op);
      if (step.follows.empty())
        continue;
      double own = estimateWork(&op);
      for (unsigned variable : step.follows)
        work[variable] += own;
      steps.push_back(std::move(step));
    }

    Variables movable, early;
    for (auto argument : body.getOps<exec::ArgumentOp>())
      if (work.lookup(argument.getIndex()) <= getWorkLimit(argument.getType()))
        movable.set(argument.getIndex());
    exec::CommitOp commit;
    OpBuilder builder(body.getTerminator());
    for (const DependenceScan::Step &step : steps) {
      if (!step.follows.intersects(movable)) {
        early |= step.writes;
        continue;
      }
      if (!commit)
        commit = exec::CommitOp::create(builder, step.op->getLoc());
      step.op->moveBefore(body.getTerminator());
    }

    SmallVector<int64_t> deferred =
        llvm::filter_to_vector(written.asArrayRef(), [&](int64_t index) {
          return !early.test(index);
        });
    program->setAttr(exec::ExecDialect::deferredAttrName,
                     builder.getDenseI64ArrayAttr(deferred));
    numDeferred += deferred.size();
    numBackedUp += early.count();
  }
};
} // namespace
