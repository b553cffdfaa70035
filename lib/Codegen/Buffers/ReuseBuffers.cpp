//===- ReuseBuffers.cpp - Write results in place --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers/ReuseBuffers.h"

#include "PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_REUSEBUFFERSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

SmallVector<OpOperand *> pdev::getAccesses(Value buffer) {
  SmallVector<OpOperand *> accesses;
  for (SmallVector<Value> pending = {buffer}; !pending.empty();)
    for (OpOperand &use : pending.pop_back_val().getUses())
      isa<ViewLikeOpInterface>(use.getOwner())
          ? pending.push_back(use.getOwner()->getResult(0))
          : accesses.push_back(&use);
  return accesses;
}

bool pdev::isPlainAccess(OpOperand *use) {
  return isa<exec::ExchangeOp, exec::FusedOp, exec::SortOp, linalg::LinalgOp,
             memref::CopyOp, memref::DimOp, memref::LoadOp, memref::StoreOp>(
      use->getOwner());
}

memref::SubViewOp pdev::getStaticSlice(Value memref) {
  auto box = memref.getDefiningOp<memref::SubViewOp>();
  if (!box || box->getNumOperands() != 1 || !box.hasUnitStride() ||
      !box.getSource().getDefiningOp<memref::AllocOp>() ||
      !box.getSourceType().hasStaticShape() ||
      box.getType().getRank() != box.getSourceType().getRank())
    return {};
  return box;
}

namespace {
struct ReuseBuffers : pdev::impl::ReuseBuffersPassBase<ReuseBuffers> {
  void runOnOperation() override {
    getOperation().walk([](Block *block) { overwriteDeadInputs(*block); });
    SmallVector<memref::CopyOp> copies;
    getOperation().walk([&](memref::CopyOp copy) { copies.push_back(copy); });
    // Each copy looks at all the others into its buffer.
    constexpr unsigned maxSlices = 64;
    for (memref::CopyOp copy : copies) {
      memref::SubViewOp target = getStaticSlice(copy.getTarget());
      if (!target ||
          llvm::hasNItemsOrMore(target.getSource().getUses(), maxSlices))
        continue;
      fillOnlyBorders(copy, target);
      elideCopy(copy, target);
    }
  }
};
} // namespace
