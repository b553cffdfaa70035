//===- ComputeInSlot.cpp - Results that go straight into a list -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/ComputeInSlot.h"

#include "ParallelDevice/Dialect/Exec/ExecOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;
using namespace mlir::pdev;

/// Another use in this block would make bufferization copy the whole list.
static bool storesWholeItem(tensor::InsertSliceOp op) {
  auto list = dyn_cast<BlockArgument>(op.getDest());
  return list && isa<scf::ForOp>(list.getOwner()->getParentOp()) &&
         op.getType().hasStaticShape() && op.hasUnitStride() &&
         op.getType().getRank() == op.getSourceType().getRank() + 1 &&
         op.getSourceType().getShape() ==
             op.getType().getShape().drop_front() &&
         op.getStaticSizes().front() == 1 &&
         llvm::none_of(list.getUsers(), [&](Operation *user) {
           return user != op && op->getBlock()->findAncestorOpInBlock(*user);
         });
}

static Value undoReshape(OpBuilder &builder, Operation *reshape, Value value) {
  Type type = reshape->getOperand(0).getType();
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape))
    return tensor::CollapseShapeOp::create(builder, reshape->getLoc(), type,
                                           value,
                                           expand.getReassociationIndices());
  return tensor::ExpandShapeOp::create(
      builder, reshape->getLoc(), type, value,
      cast<tensor::CollapseShapeOp>(reshape).getReassociationIndices());
}

void pdev::computeInSlot(tensor::InsertSliceOp op) {
  if (!storesWholeItem(op))
    return;
  SmallVector<Operation *> reshapes;
  OpOperand *use = &op.getSourceMutable();
  while (!use->get().getDefiningOp<tensor::EmptyOp>()) {
    Operation *producer = use->get().getDefiningOp();
    if (!producer || producer->getBlock() != op->getBlock() ||
        !cast<ShapedType>(use->get().getType()).hasStaticShape())
      return;
    if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(producer))
      use = &reshapes.emplace_back(producer)->getOpOperand(0);
    else if (isa<exec::FusedOp, linalg::LinalgOp>(producer))
      use = cast<DestinationStyleOpInterface>(producer).getTiedOpOperand(
          cast<OpResult>(use->get()));
    else
      return;
  }
  DominanceInfo dominance;
  if (!isa<DestinationStyleOpInterface>(use->getOwner()) ||
      use->getOwner() == op ||
      !llvm::all_of(op.getOffsets(), [&](Value offset) {
        return dominance.properlyDominates(offset, use->getOwner());
      }))
    return;
  OpBuilder builder(use->getOwner());
  Value slot = tensor::ExtractSliceOp::create(
      builder, op.getLoc(), op.getSourceType(), op.getDest(),
      op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides());
  for (Operation *reshape : reshapes)
    slot = undoReshape(builder, reshape, slot);
  use->set(slot);
}
