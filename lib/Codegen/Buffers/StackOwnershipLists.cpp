//===- StackOwnershipLists.cpp - Bookkeeping stays on the host ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_STACKOWNERSHIPLISTSPASS
#include "ParallelDevice/Codegen/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;

/// The allocations that upstream passes to its helper.
static SetVector<memref::AllocOp> findLists(func::FuncOp program) {
  SetVector<memref::AllocOp> lists;
  program.walk([&](func::CallOp call) {
    if (!call.getCallee().starts_with("dealloc_helper"))
      return;
    for (Value operand : call.getOperands())
      if (auto cast = operand.getDefiningOp<memref::CastOp>())
        if (auto alloc = cast.getSource().getDefiningOp<memref::AllocOp>())
          lists.insert(alloc);
  });
  return lists;
}

namespace {
struct StackOwnershipLists
    : pdev::impl::StackOwnershipListsPassBase<StackOwnershipLists> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    for (memref::AllocOp list : findLists(getOperation())) {
      for (Operation *user : llvm::make_early_inc_range(list->getUsers()))
        if (isa<memref::DeallocOp>(user))
          rewriter.eraseOp(user);
      // In a loop, the stack would grow.
      rewriter.setInsertionPointToStart(&getOperation().front());
      rewriter.replaceOpWithNewOp<memref::AllocaOp>(list, list.getType());
    }
  }
};
} // namespace
