//===- DeferReductions.cpp - One all-reduce for all microbatches ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "Sharding/Graph.h"
#include "Sharding/Rules/Shared.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_DEFERREDUCTIONSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

/// The constraint that gives `value`, if all it does is to add up partial sums.
/// One that also splits them saves the accumulator's memory, and stays.
static ConstrainOp getPlainAllReduce(const Grid &grid, Value value) {
  auto op = value.getDefiningOp<ConstrainOp>();
  if (!op || !value.hasOneUse())
    return {};
  Layout from = grid.getLayout(op.getInput()), to = grid.getLayout(op);
  return from.partial && !to.partial && from.reduction == Reduction::Sum &&
                 from.dims == to.dims
             ? op
             : nullptr;
}

static void deferReduction(const Grid &grid, scf::ForOp loop,
                           BlockArgument total) {
  Value next = loop.getTiedLoopYieldedValue(total)->get();
  auto sum = next.getDefiningOp<linalg::GenericOp>();
  if (!sum || !next.hasOneUse() || !total.hasOneUse() ||
      sum.getNumDpsInputs() != 2 || sum.getInputs()[0] != total ||
      !FactorRule::get(sum).tensors.front().isAddend)
    return;
  ConstrainOp combine = getPlainAllReduce(grid, sum.getInputs()[1]);
  if (!combine)
    return;
  Layout partial = grid.getLayout(combine.getInput());

  // It starts from zeros, or from what the loop before it has deferred.
  OpOperand *start = loop.getTiedLoopInit(total);
  if (ConstrainOp earlier = getPlainAllReduce(grid, start->get());
      earlier && grid.getLayout(earlier.getInput()) == partial)
    IRRewriter(earlier).replaceOp(earlier, earlier.getInput());
  else if (!isZeros(start->get()))
    return;

  Value result = loop.getTiedLoopResult(total);
  combine.replaceAllUsesWith(combine.getInput());
  combine->moveAfter(loop);
  result.replaceAllUsesWith(combine);
  combine.getInputMutable().set(result);
  grid.setLayout(next, partial);
  grid.setLayout(result, partial);
}

namespace {

struct DeferReductions : pdev::impl::DeferReductionsPassBase<DeferReductions> {
  void runOnOperation() override {
    for (func::FuncOp function : getPartitionedFunctions(getOperation())) {
      Grid grid(getPartitionMesh(function));
      for (auto loop : llvm::to_vector(function.getOps<scf::ForOp>()))
        if (isMicrobatchLoop(loop))
          for (BlockArgument total : llvm::reverse(loop.getRegionIterArgs()))
            deferReduction(grid, loop, total);
    }
  }
};

} // namespace
