//===- ReuseBuffers.cpp - Write results in place --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/KernelOps.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Support/ProgramABI.h"
#include "PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_REUSEBUFFERSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// A smaller all-reduce is faster if each rank computes all of it, for which it
/// needs a second buffer.
constexpr int64_t largeAllReduceBytes = 64 << 10;
/// Filling the middle of a smaller buffer too costs less than a kernel for each
/// border.
constexpr int64_t largePadElements = 4096;

/// The uses of a buffer and of its views.
static SmallVector<OpOperand *> getAccesses(Value buffer) {
  SmallVector<OpOperand *> accesses;
  for (SmallVector<Value> pending = {buffer}; !pending.empty();)
    for (OpOperand &use : pending.pop_back_val().getUses())
      isa<ViewLikeOpInterface>(use.getOwner())
          ? pending.push_back(use.getOwner()->getResult(0))
          : accesses.push_back(&use);
  return accesses;
}

/// Whether the op is done with the buffer when it ends.
static bool isPlainAccess(OpOperand *use) {
  return isa<exec::ExchangeOp, linalg::LinalgOp, memref::CopyOp, memref::DimOp,
             memref::LoadOp, memref::StoreOp>(use->getOwner());
}

static bool isRead(OpOperand *use) {
  return isa<func::ReturnOp>(use->getOwner()) ||
         (isPlainAccess(use) &&
          !hasEffect<MemoryEffects::Write>(use->getOwner(), use->get()));
}

//===----------------------------------------------------------------------===//
// Overwriting an input
//===----------------------------------------------------------------------===//

namespace {
class Overwriter {
public:
  explicit Overwriter(Block &block);
  void run();

private:
  bool isFresh(Value output, Operation *op) const;
  bool diesAt(Value input, Operation *op) const;
  void replace(Value output, Value input);
  void visit(linalg::GenericOp op);
  void visit(exec::ExchangeOp op);

  Block &block;
  /// For each allocation of the block that does not escape.
  DenseMap<Value, Operation *> lastAccess;
  Value lastOutput;
};
} // namespace

Overwriter::Overwriter(Block &block) : block(block) {
  for (auto alloc : block.getOps<memref::AllocOp>()) {
    SmallVector<OpOperand *> accesses = getAccesses(alloc);
    if (!llvm::all_of(accesses, isPlainAccess))
      continue;
    Operation *&last = lastAccess[alloc] = alloc;
    for (OpOperand *use : accesses)
      if (Operation *user = block.findAncestorOpInBlock(*use->getOwner());
          last->isBeforeInBlock(user))
        last = user;
  }
}

bool Overwriter::isFresh(Value output, Operation *op) const {
  return output.getDefiningOp<memref::AllocOp>() &&
         output.getParentBlock() == &block &&
         llvm::none_of(output.getUsers(), [&](Operation *user) {
           return block.findAncestorOpInBlock(*user)->isBeforeInBlock(op);
         });
}

/// A view must be all of its buffer, since that may become a result.
bool Overwriter::diesAt(Value input, Operation *op) const {
  while (isa_and_nonnull<memref::CollapseShapeOp, memref::ExpandShapeOp>(
      input.getDefiningOp()))
    input = input.getDefiningOp()->getOperand(0);
  return lastAccess.lookup(input) == op;
}

void Overwriter::replace(Value output, Value input) {
  Operation *last = lastAccess.lookup(output);
  lastAccess.erase(output);
  lastAccess[getRootBuffer(input)] = last;
  output.replaceAllUsesWith(input);
  output.getDefiningOp()->erase();
}

void Overwriter::visit(linalg::GenericOp op) {
  if (op.getNumDpsInits() != 1)
    return;
  OpOperand *output = op.getDpsInitOperand(0);
  AffineMap map = op.getMatchingIndexingMap(output);
  if (!map.isPermutation() || op.payloadUsesValueFromOperand(output) ||
      !isFresh(output->get(), op))
    return;
  auto canOverwrite = [&](Value input) {
    if (input.getType() != output->get().getType() || !diesAt(input, op))
      return false;
    // Each element may only be read by the iteration that writes it.
    WalkResult walk = op->walk([&](Operation *user) {
      for (OpOperand &use : user->getOpOperands())
        if (getRootBuffer(use.get()) == getRootBuffer(input) &&
            (user != op || use.get() != input ||
             op.getMatchingIndexingMap(&use) != map))
          return WalkResult::interrupt();
      return WalkResult::advance();
    });
    return !walk.wasInterrupted();
  };
  auto candidates = llvm::filter_to_vector(op.getInputs(), canOverwrite);
  if (candidates.empty())
    return;
  // Updating what the last op wrote can become part of its kernel.
  Value input = llvm::is_contained(candidates, lastOutput) ? lastOutput
                                                           : candidates.front();
  for (OpOperand *use : op.getDpsInputOperands())
    if (use->get() == input)
      op.getMatchingBlockArgument(use).replaceAllUsesWith(
          op.getMatchingBlockArgument(output));
  replace(output->get(), input);
}

void Overwriter::visit(exec::ExchangeOp op) {
  if (op.getKind() != PDEV_EXCHANGE_ALL_REDUCE || !op.getOutput() ||
      op.getInput().getType() != op.getOutput().getType())
    return;
  MemRefType type = op.getOutput().getType();
  if (type.hasStaticShape() &&
      type.getNumElements() * getByteWidth(type.getElementType()) >
          largeAllReduceBytes &&
      diesAt(op.getInput(), op) && isFresh(op.getOutput(), op))
    replace(op.getOutput(), op.getInput());
}

void Overwriter::run() {
  for (Operation &op : block) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
      visit(generic);
      lastOutput =
          generic.getOutputs().empty() ? Value() : generic.getOutputs().front();
    } else if (auto exchange = dyn_cast<exec::ExchangeOp>(op)) {
      visit(exchange);
    }
  }
}

//===----------------------------------------------------------------------===//
// Computing into a larger buffer
//===----------------------------------------------------------------------===//

/// The subview, if it is a static box of an allocation of the same rank.
static memref::SubViewOp getBox(Value memref) {
  auto box = memref.getDefiningOp<memref::SubViewOp>();
  if (!box || box->getNumOperands() != 1 || !box.hasUnitStride() ||
      !box.getSource().getDefiningOp<memref::AllocOp>() ||
      !box.getSourceType().hasStaticShape() ||
      box.getType().getRank() != box.getSourceType().getRank())
    return {};
  return box;
}

static bool areDisjoint(memref::SubViewOp x, memref::SubViewOp y) {
  for (auto [xStart, xSize, yStart, ySize] :
       llvm::zip_equal(x.getStaticOffsets(), x.getStaticSizes(),
                       y.getStaticOffsets(), y.getStaticSizes()))
    if (xStart + xSize <= yStart || yStart + ySize <= xStart)
      return true;
  return false;
}

/// A pad fills all of its result, and then copies over the middle.
static void fillOnlyBorders(memref::CopyOp copy, memref::SubViewOp middle) {
  Operation *previous = copy->getPrevNode();
  while (previous && isTransparent(previous))
    previous = previous->getPrevNode();
  auto fill = dyn_cast_or_null<linalg::LinalgOp>(previous);
  Value filler = fill ? getFillValue(fill) : Value(),
        whole = middle.getSource();
  if (!filler || fill.getDpsInits()[0] != whole ||
      getRootBuffer(copy.getSource()) == whole ||
      middle.getType().getNumElements() < largePadElements)
    return;
  ImplicitLocOpBuilder b(fill.getLoc(), copy);
  SmallVector<int64_t> sizes(middle.getSourceType().getShape()),
      starts(sizes.size()), ones(sizes.size(), 1);
  for (auto [dim, start, size] :
       llvm::enumerate(middle.getStaticOffsets(), middle.getStaticSizes())) {
    for (std::pair border : {std::pair<int64_t, int64_t>(0, start),
                             {start + size, sizes[dim] - start - size}}) {
      std::tie(starts[dim], sizes[dim]) = border;
      if (sizes[dim] > 0)
        linalg::FillOp::create(
            b, filler,
            memref::SubViewOp::create(b, whole, starts, sizes, ones)
                .getResult());
    }
    starts[dim] = start;
    sizes[dim] = size;
  }
  fill.erase();
}

/// The ops that compute the source of a copy write to its target instead.
static void elideCopy(memref::CopyOp copy, memref::SubViewOp target) {
  auto source = copy.getSource().getDefiningOp<memref::AllocOp>();
  Operation *whole = target.getSource().getDefiningOp();
  Block *block = copy->getBlock();
  if (!source || source == whole || source->getBlock() != block ||
      whole->getBlock() != block || target->getBlock() != block)
    return;
  auto isLater = [&](OpOperand *use) {
    return copy->isBeforeInBlock(
        block->findAncestorOpInBlock(*use->getOwner()));
  };
  bool isReadLater = false;
  for (OpOperand &use : source->getUses()) {
    if (!isa<linalg::LinalgOp, memref::CopyOp>(use.getOwner()) ||
        (isLater(&use) && !isRead(&use)))
      return;
    isReadLater |= isLater(&use);
  }
  // Rows this short make slow kernels.
  constexpr int64_t shortRow = 8;
  if (target.getType().getRank() == 0 ||
      target.getType().getShape().back() < shortRow)
    return;
  for (OpOperand *use : getAccesses(target.getSource())) {
    memref::SubViewOp box = getBox(use->get());
    if (use->getOwner() == copy ||
        (box && isPlainAccess(use) && areDisjoint(box, target)))
      continue;
    if (!isLater(use) || (isReadLater && !isRead(use)))
      return;
  }
  for (Operation *op : {whole, target.getOperation()})
    if (source->isBeforeInBlock(op))
      op->moveBefore(source);
  copy.erase();
  source.replaceAllUsesWith(target.getResult());
  source.erase();
}

namespace {
struct ReuseBuffers : pdev::impl::ReuseBuffersPassBase<ReuseBuffers> {
  void runOnOperation() override {
    getOperation().walk([](Block *block) { Overwriter(*block).run(); });
    SmallVector<memref::CopyOp> copies;
    getOperation().walk([&](memref::CopyOp copy) { copies.push_back(copy); });
    // Each copy looks at all the others into its buffer.
    constexpr unsigned maxBoxes = 64;
    for (memref::CopyOp copy : copies) {
      memref::SubViewOp target = getBox(copy.getTarget());
      if (!target ||
          llvm::hasNItemsOrMore(target.getSource().getUses(), maxBoxes))
        continue;
      fillOnlyBorders(copy, target);
      elideCopy(copy, target);
    }
  }
};
} // namespace
