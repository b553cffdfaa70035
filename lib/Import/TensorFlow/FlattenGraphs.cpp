//===- FlattenGraphs.cpp - From islands to plain ops ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Frames.h"
#include "Dialects.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "Parsers.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_FLATTENGRAPHSPASS
#include "ParallelDevice/Import/TensorFlow/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::tf;

/// Moves the ops of a graph or an island before it, and replaces its results by
/// those that its terminator names. The control results remain.
static LogicalResult dissolve(Operation *op, size_t numResults) {
  Block &body = op->getRegion(0).front();
  ValueRange yielded = body.back().getOperands();
  if (yielded.size() < numResults ||
      !llvm::equal(yielded.take_front(numResults).getTypes(),
                   op->getResults().take_front(numResults).getTypes()))
    return op->emitOpError("has results that its region does not give");
  op->getResults()
      .take_front(numResults)
      .replaceAllUsesWith(yielded.take_front(numResults));
  body.back().erase();
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         body.getOperations());
  return success();
}

static bool hasBody(Operation *op, StringRef terminator) {
  return op->getNumRegions() == 1 && op->getRegion(0).hasOneBlock() &&
         op->getRegion(0).getNumArguments() == 0 &&
         hasName(&op->getRegion(0).front().back(), terminator);
}

/// The text order already respects every data and control edge.
static LogicalResult flatten(Operation *graph) {
  if (!hasBody(graph, "tf_executor.fetch"))
    return graph->emitOpError("must be one block that ends in a fetch");
  SmallVector<Operation *> islands;
  for (Operation &op : llvm::make_early_inc_range(
           llvm::drop_begin(llvm::reverse(graph->getRegion(0).front())))) {
    if (!hasName(&op, "tf_executor.island"))
      return op.emitError(getV1ControlFlowMessage());
    if (!hasBody(&op, "tf_executor.yield") || op.getNumResults() == 0)
      return op.emitOpError("must be one block that ends in a yield");
    // TensorFlow runs only what a fetch depends on.
    if (op.use_empty())
      op.erase();
    else
      islands.push_back(&op);
  }
  for (Operation *island : islands)
    if (failed(dissolve(island, island->getNumResults() - 1)))
      return failure();
  if (failed(dissolve(graph, graph->getNumResults())))
    return failure();
  for (Operation *island : islands) {
    if (!island->use_empty())
      return island->emitOpError("has a control result that is used as data");
    island->erase();
  }
  graph->erase();
  return success();
}

/// The innermost frame of a Python stack that is not in a library. TensorFlow
/// prints the outermost first, against MLIR's convention for a call site.
static Location getUserFrame(Location loc) {
  SmallVector<FileLineColLoc> frames = frontend::getUserFrames(loc);
  Location found = frames.empty() ? loc : frames.back();
  StringRef name = getName(loc);
  return name.empty() || found == loc
             ? found
             : NameLoc::get(StringAttr::get(loc.getContext(), name), found);
}

/// MLIR's verifier allows any order, and so cycles, inside an unknown op.
static LogicalResult verifyOrder(ModuleOp module) {
  DenseSet<Operation *> done;
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp();
          producer && !producer->getParentOp()->isRegistered() &&
          !done.contains(producer))
        return op->emitOpError("uses a value before its definition");
    done.insert(op);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

namespace {
struct FlattenGraphs : pdev::impl::FlattenGraphsPassBase<FlattenGraphs> {
  void runOnOperation() override {
    SmallVector<Operation *> graphs;
    getOperation().walk([&](Operation *op) {
      if (isTensorFlowOp(op))
        op->setLoc(getUserFrame(op->getLoc()));
      if (hasName(op, "tf_executor.graph"))
        graphs.push_back(op);
    });
    if (failed(verifyOrder(getOperation())))
      return signalPassFailure();
    for (Operation *graph : graphs)
      if (failed(flatten(graph)))
        return signalPassFailure();
  }
};
} // namespace
