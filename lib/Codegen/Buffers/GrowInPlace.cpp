//===- GrowInPlace.cpp - Tensors that grow in a loop ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/GrowInPlace.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace mlir;

/// Adds the values whose buffer `value` may be, back to `carried` or to new
/// ones. Returns false if it may be any other, or part of one.
static bool findOrigins(Value value, BlockArgument carried,
                        DenseSet<Value> &seen) {
  Region *body = carried.getParentRegion();
  for (SmallVector<Value> pending = {value}; !pending.empty();) {
    Value next = pending.pop_back_val();
    if (!seen.insert(next).second || next == carried)
      continue;
    auto result = dyn_cast<OpResult>(next);
    if (!result || !body->isAncestor(result.getParentRegion()))
      return false;
    Operation *op = result.getOwner();
    if (auto update = dyn_cast<DestinationStyleOpInterface>(op))
      pending.push_back(update.getTiedOpOperand(result)->get());
    else if (isa<tensor::CastOp>(op))
      pending.push_back(op->getOperand(0));
    else if (isa<scf::IfOp>(op))
      for (Region &branch : op->getRegions())
        pending.push_back(
            branch.front().back().getOperand(result.getResultNumber()));
    else if (!isa<bufferization::AllocTensorOp, tensor::EmptyOp>(op))
      return false;
  }
  return true;
}

void pdev::removeCopiesOfGrowingTensors(scf::WhileOp loop) {
  DenseSet<Value> taken;
  for (auto [before, passed, after, yielded] :
       llvm::zip(loop.getBeforeArguments(), loop.getConditionOp().getArgs(),
                 loop.getAfterArguments(), loop.getYieldOp().getOperands())) {
    auto copy = passed.getDefiningOp<bufferization::AllocTensorOp>();
    DenseSet<Value> own;
    if (!copy || copy.getCopy() != before || !copy->hasOneUse() ||
        copy.getType().hasStaticShape() || !findOrigins(yielded, after, own) ||
        llvm::any_of(own, [&](Value value) { return taken.contains(value); }))
      continue;
    taken.insert_range(own);
    copy.replaceAllUsesWith(Value(before));
    copy.erase();
  }
}
