//===- MoveScalars.cpp - Loads and stores become kernels ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The host needs the operands of its own ops, such as a size or a condition,
// and all that those are computed from. Every other value that comes from
// memory stays on the device: runs of such ops become a kernel of one thread,
// which leaves its results in memory for later kernels.
//
//===----------------------------------------------------------------------===//

#include "Buffers/KernelOps.h"
#include "GPU/Dispatcher.h"
#include "PassDetail.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_MOVESCALARSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// The only calls left are to upstream's helpers for powers.
static bool computesScalar(Operation *op) {
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  return op->getNumRegions() == 0 && op->getNumResults() > 0 &&
         (isa<func::CallOp>(op) || isMemoryEffectFree(op)) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar);
}

/// The host has its own copy of the constants.
static bool loadsFromDevice(Operation *op) {
  auto load = dyn_cast<memref::LoadOp>(op);
  return load && !load.getMemRef().getDefiningOp<memref::GetGlobalOp>();
}

static bool isIndependent(Operation *op) {
  return isa<scf::ForOp>(op) &&
         op->hasAttr(exec::ExecDialect::independentAttrName);
}

/// A counted loop of nothing but scalar code on the device's memory. One that
/// has independent loops inside stays on the host, so that those get their
/// threads.
static bool isDeviceLoop(Operation *loop) {
  if (!isa<scf::ForOp>(loop) ||
      llvm::any_of(loop->getResultTypes(), llvm::IsaPred<MemRefType>))
    return false;
  bool touchesMemory = false;
  WalkResult walk = loop->walk([&](Operation *op) {
    touchesMemory |= loadsFromDevice(op) || isa<memref::StoreOp>(op);
    bool fits = isa<CheckOp, exec::PollOp, func::CallOp, memref::LoadOp,
                    memref::StoreOp, scf::ForOp, scf::IfOp, scf::WhileOp>(op) ||
                (op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
                 !isa<exec::ExecDialect>(op->getDialect()));
    return fits && (isIndependent(loop) || !isIndependent(op))
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  return touchesMemory && !walk.wasInterrupted();
}

/// The independent loops from `op` inwards that can become one range of
/// threads.
static SmallVector<scf::ForOp> getThreadLoops(Operation *op) {
  SmallVector<scf::ForOp> loops;
  for (Operation *next = op; next && isIndependent(next);) {
    auto loop = cast<scf::ForOp>(next);
    if (loop.getNumResults() > 0 || !isZeroInteger(loop.getLowerBound()) ||
        !isOneInteger(loop.getStep()) ||
        op->isAncestor(loop.getUpperBound().getParentBlock()->getParentOp()))
      break;
    loops.push_back(loop);
    auto work = llvm::make_filter_range(
        loop.getBody()->without_terminator(), [](Operation &nested) {
          return !isa<exec::PollOp>(nested) && !isTransparent(&nested);
        });
    next = llvm::hasSingleElement(work) ? &*work.begin() : nullptr;
  }
  return loops;
}

/// A poll reads the host's memory, so a counted loop does so only now and then.
static void thinOutPolls(Operation *root) {
  constexpr int64_t period = 1024;
  SmallVector<exec::PollOp> polls;
  root->walk([&](exec::PollOp poll) { polls.push_back(poll); });
  for (exec::PollOp poll : polls) {
    auto loop = dyn_cast<scf::ForOp>(poll->getParentOp());
    if (!loop)
      continue;
    std::optional<APInt> count = loop.getStaticTripCount();
    if (!count || count->uge(period)) {
      GpuBuilder b(poll.getLoc(), poll);
      auto get = [&](Value value) {
        return getValueOrCreateCastToIndexLike(b, b.getLoc(), b.getIndexType(),
                                               value);
      };
      Value trip =
          b.div(b.sub(get(loop.getInductionVar()), get(loop.getLowerBound())),
                get(loop.getStep()));
      b.when(b.equal(b.rem(trip, b.index(period)), b.index(period - 1)),
             [&] { exec::PollOp::create(b); });
    }
    poll.erase();
  }
}

/// At most, the parameters that a kernel needs for `ops`. A scalar may travel
/// in a buffer, and a check has a site.
static size_t countWords(ArrayRef<Operation *> ops) {
  size_t words = 0;
  for (Operation *root : ops)
    root->walk([&](Operation *op) {
      words += 1 + 3 * (op->getNumOperands() + op->getNumResults());
      for (Type type : op->getOperandTypes())
        if (auto memref = dyn_cast<MemRefType>(type))
          words += 2 * memref.getRank();
    });
  return words;
}

namespace {
class Mover {
public:
  /// Returns the number of reads.
  unsigned run(func::FuncOp program);

private:
  void findHostValues(Block &block);
  void needOnHost(Value value);
  bool belongsOnDevice(Operation *op) const;
  void move(Block &block);
  void launchInOrder(SmallVectorImpl<Operation *> &ops);
  void launchThreads(ArrayRef<scf::ForOp> loops);
  /// Gives the users outside its kernel a copy in memory.
  void exportValue(Value value);

  DenseSet<Operation *> deviceLoops;
  DenseSet<Value> neededOnHost;
  llvm::SetVector<Value> deviceValues;
  unsigned readCount = 0;
};
} // namespace

void Mover::needOnHost(Value value) {
  for (SmallVector<Value> work = {value}; !work.empty();) {
    Value next = work.pop_back_val();
    Operation *op = next.getDefiningOp();
    if (neededOnHost.insert(next).second && op &&
        (computesScalar(op) || isa<memref::LoadOp>(op))) {
      llvm::append_range(work, op->getOperands());
      llvm::append_range(work, op->getResults());
    }
  }
}

void Mover::findHostValues(Block &block) {
  for (Operation &op : block) {
    if (isDeviceLoop(&op)) {
      deviceLoops.insert(&op);
      for (scf::ForOp loop : getThreadLoops(&op))
        needOnHost(loop.getUpperBound());
      continue;
    }
    if (computesScalar(&op) ||
        isa<CheckOp, memref::LoadOp, memref::StoreOp>(op))
      continue;
    for (Value operand : op.getOperands())
      needOnHost(operand);
    if (!isa<exec::GpuLaunchOp>(op))
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          findHostValues(nested);
  }
}

bool Mover::belongsOnDevice(Operation *op) const {
  if (deviceLoops.contains(op) || isa<memref::StoreOp>(op))
    return true;
  if (!computesScalar(op) && !isa<CheckOp, memref::LoadOp>(op))
    return false;
  if (op->getNumResults() > 0 && neededOnHost.contains(op->getResult(0)))
    return false;
  // What the host relies on, it must check itself.
  return loadsFromDevice(op) ||
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return deviceValues.contains(operand) &&
                  !neededOnHost.contains(operand);
         });
}

void Mover::launchInOrder(SmallVectorImpl<Operation *> &ops) {
  if (ops.empty())
    return;
  KernelBuilder host(ops.back()->getLoc(), ops.back());
  Dispatcher(host, {})
      .dispatch("scalars", host.index(1),
                [&](GpuBuilder &b, Value) {
                  for (Operation *op : ops) {
                    op->moveBefore(b.getInsertionBlock(),
                                   b.getInsertionPoint());
                    thinOutPolls(op);
                  }
                })
      .setThreads(1);
  ops.clear();
}

void Mover::launchThreads(ArrayRef<scf::ForOp> loops) {
  scf::ForOp outermost = loops.front();
  KernelBuilder host(outermost.getLoc(), outermost);
  auto sizes = llvm::map_to_vector(
      loops, [](scf::ForOp loop) -> Value { return loop.getUpperBound(); });
  auto body = [&](GpuBuilder &b, Value thread) {
    SmallVector<Value> at = b.delinearize(thread, sizes);
    outermost->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
    IRRewriter rewriter(b);
    for (auto [loop, index] : llvm::zip_equal(llvm::to_vector(loops), at)) {
      for (auto poll :
           llvm::make_early_inc_range(loop.getBody()->getOps<exec::PollOp>()))
        poll.erase();
      loop.getBody()->back().erase();
      rewriter.inlineBlockBefore(loop.getBody(), loop, index);
      loop.erase();
    }
  };
  thinOutPolls(Dispatcher(host, {}).dispatchThreads(
      "loops", multiplyAll(host, sizes), body));
}

void Mover::move(Block &block) {
  SmallVector<Operation *> pending;
  auto usesPending = [&](Operation &op) {
    return llvm::any_of(op.getOperands(), [&](Value operand) {
      return deviceValues.contains(operand) &&
             operand.getParentBlock() == &block;
    });
  };
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (belongsOnDevice(&op)) {
      SmallVector<scf::ForOp> loops = getThreadLoops(&op);
      if (loops.empty()) {
        if (countWords(pending) + countWords(&op) > maxParameterWords)
          launchInOrder(pending);
        pending.push_back(&op);
        deviceValues.insert_range(op.getResults());
      } else {
        launchInOrder(pending);
        launchThreads(loops);
      }
      continue;
    }
    if (!isTransparent(&op) || op.hasTrait<OpTrait::IsTerminator>() ||
        usesPending(op))
      launchInOrder(pending);
    if (loadsFromDevice(&op)) {
      auto load = cast<memref::LoadOp>(op);
      IRRewriter(load).replaceOpWithNewOp<exec::GpuReadOp>(
          load, load.getType(), load.getMemRef(), load.getIndices());
      ++readCount;
    } else if (!isa<exec::GpuLaunchOp>(op)) {
      for (Region &region : op.getRegions())
        for (Block &nested : region)
          move(nested);
    }
  }
}

void Mover::exportValue(Value value) {
  auto home = cast<exec::GpuLaunchOp>(value.getParentBlock()->getParentOp());
  ImplicitLocOpBuilder b(value.getLoc(), home);
  Value slot;
  // By kernel; null for the host.
  DenseMap<Operation *, Value> copies;
  for (OpOperand &use : llvm::make_early_inc_range(value.getUses())) {
    auto kernel = use.getOwner()->getParentOfType<exec::GpuLaunchOp>();
    if (kernel == home)
      continue;
    if (!slot)
      slot = memref::AllocOp::create(b, MemRefType::get({}, value.getType()));
    Value &copy = copies[kernel];
    if (!copy && kernel) {
      b.setInsertionPointToStart(kernel.getBody());
      copy = memref::LoadOp::create(b, slot, ValueRange());
    } else if (!copy) {
      b.setInsertionPointAfter(home);
      copy = exec::GpuReadOp::create(b, value.getType(), slot, ValueRange());
      ++readCount;
    }
    use.set(copy);
  }
  if (!slot)
    return;
  b.setInsertionPointToEnd(home.getBody());
  memref::StoreOp::create(b, value, slot, ValueRange());
}

unsigned Mover::run(func::FuncOp program) {
  // Kernels take these from the host.
  program.walk([&](Operation *op) {
    if (isa<exec::DeviceIndexOp, memref::GetGlobalOp>(op))
      op->moveBefore(&program.front(), program.front().begin());
  });
  for (Block &block : program)
    findHostValues(block);
  for (Block &block : program)
    move(block);
  for (Value value : deviceValues)
    exportValue(value);
  return readCount;
}

namespace {
struct MoveScalars : pdev::impl::MoveScalarsPassBase<MoveScalars> {
  void runOnOperation() override { numReads += Mover().run(getOperation()); }
};
} // namespace
