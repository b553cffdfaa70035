//===- ElideCopies.cpp - Computing into a larger buffer -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/ReuseBuffers.h"
#include "PassDetail.h"

using namespace mlir;
using namespace mlir::pdev;

static bool isRead(OpOperand *use) {
  return isa<func::ReturnOp>(use->getOwner()) ||
         (isPlainAccess(use) &&
          !hasEffect<MemoryEffects::Write>(use->getOwner(), use->get()));
}

static bool areDisjoint(memref::SubViewOp x, memref::SubViewOp y) {
  for (auto [xStart, xSize, yStart, ySize] :
       llvm::zip_equal(x.getStaticOffsets(), x.getStaticSizes(),
                       y.getStaticOffsets(), y.getStaticSizes()))
    if (xStart + xSize <= yStart || yStart + ySize <= xStart)
      return true;
  return false;
}

void pdev::elideCopy(memref::CopyOp copy, memref::SubViewOp target) {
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
    if (!isa<exec::FusedOp, linalg::LinalgOp, memref::CopyOp>(use.getOwner()) ||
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
    memref::SubViewOp box = getStaticSlice(use->get());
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
