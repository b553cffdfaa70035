//===- OverwriteInputs.cpp - Results in the place of dead inputs ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/KernelOps.h"
#include "Buffers/ReuseBuffers.h"
#include "ParallelDevice/Codegen/Arena.h"
#include "ParallelDevice/Support/Thresholds.h"
#include "PassDetail.h"

using namespace mlir;
using namespace mlir::pdev;

namespace {
class Overwriter {
public:
  explicit Overwriter(Block &block);
  void run();

private:
  bool isFresh(Value output, Operation *op) const;
  bool diesAt(Value input, Operation *op) const;
  void replace(Value output, Value input);
  bool canOverwrite(Value input, OpOperand &output) const;
  void visit(linalg::GenericOp op);
  void visit(exec::FusedOp op);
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

/// Each element may only be read by the iteration that writes it.
bool Overwriter::canOverwrite(Value input, OpOperand &output) const {
  auto op = cast<IndexingMapOpInterface>(output.getOwner());
  if (input.getType() != output.get().getType() || !diesAt(input, op))
    return false;
  WalkResult walk = op->walk([&](Operation *user) {
    for (OpOperand &use : user->getOpOperands())
      if (getRootBuffer(use.get()) == getRootBuffer(input) &&
          (user != op || use.get() != input ||
           op.getMatchingIndexingMap(&use) !=
               op.getMatchingIndexingMap(&output) ||
           !isReadLast(use)))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return !walk.wasInterrupted();
}

void Overwriter::visit(exec::FusedOp op) {
  if (!isFresh(op.getOutput().get(), op))
    return;
  for (OpOperand &input : op.getFormulaInputs(op.getEpilogue()))
    // What is copied into a pad had better be computed there.
    if (llvm::none_of(input.get().getUsers(), llvm::IsaPred<memref::CopyOp>) &&
        canOverwrite(input.get(), op.getOutput()))
      return replace(op.getOutput().get(), input.get());
}

void Overwriter::visit(linalg::GenericOp op) {
  if (op.getNumDpsInits() != 1)
    return;
  OpOperand *output = op.getDpsInitOperand(0);
  AffineMap map = op.getMatchingIndexingMap(output);
  if (!map.isPermutation() || op.payloadUsesValueFromOperand(output) ||
      !isFresh(output->get(), op))
    return;
  auto candidates = llvm::filter_to_vector(op.getInputs(), [&](Value input) {
    return canOverwrite(input, *output);
  });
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
          pd::smallAllReduceBytes &&
      diesAt(op.getInput(), op) && isFresh(op.getOutput(), op))
    replace(op.getOutput(), op.getInput());
}

void Overwriter::run() {
  for (Operation &op : block) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
      visit(generic);
      lastOutput =
          generic.getOutputs().empty() ? Value() : generic.getOutputs().front();
    } else if (auto fused = dyn_cast<exec::FusedOp>(op)) {
      visit(fused);
    } else if (auto exchange = dyn_cast<exec::ExchangeOp>(op)) {
      visit(exchange);
    }
  }
}

void pdev::overwriteDeadInputs(Block &block) { Overwriter(block).run(); }
