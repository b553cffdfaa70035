//===- Place.cpp - Give every op a device ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Placement/Placement.h"
#include "Utils/Devices.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_PLACEPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;

/// Moves the ops from `first` on that share its device into a launch.
static LaunchOp createLaunch(Operation *first, StringAttr device) {
  auto body = std::make_unique<Block>();
  Operation *next = first;
  while (getRequestedDevice(next) == device) {
    Operation *op = std::exchange(next, next->getNextNode());
    op->removeAttr(PdevDialect::deviceAttrName);
    op->moveBefore(body.get(), body->end());
  }
  auto isOutside = [&, block = body.get()](OpOperand &use) {
    return !block->findAncestorOpInBlock(*use.getOwner());
  };
  SmallVector<Value> results;
  for (Operation &op : *body)
    for (Value result : op.getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        results.push_back(result);

  OpBuilder builder(next);
  auto launch = LaunchOp::create(builder, first->getLoc(),
                                 ValueRange(results).getTypes(), device);
  for (auto [value, result] : llvm::zip_equal(results, launch.getResults()))
    value.replaceUsesWithIf(result, isOutside);
  builder.setInsertionPointToEnd(body.get());
  YieldOp::create(builder, first->getLoc(), results);
  launch.getRegion().push_back(body.release());
  return launch;
}

/// Returns the number of sends.
static FailureOr<unsigned> place(func::FuncOp function) {
  if (failed(getReturn(function)))
    return failure();
  FailureOr<Placement> placement = assignDevices(function);
  if (failed(placement))
    return failure();
  FailureOr<unsigned> numSends = insertCopies(function, *placement);
  if (failed(numSends))
    return failure();
  for (Block *block : placement->blocks)
    if (failed(schedule(*block)))
      return failure();
  for (Block *block : placement->blocks)
    for (Operation *op = &block->front(); op->getNextNode();
         op = op->getNextNode())
      if (StringAttr device = getRequestedDevice(op))
        op = createLaunch(op, device);
  return numSends;
}

namespace {
struct Place : pdev::impl::PlacePassBase<Place> {
  void runOnOperation() override {
    for (func::FuncOp function : getPublicFunctions(getOperation())) {
      FailureOr<unsigned> numSends = place(function);
      if (failed(numSends))
        return signalPassFailure();
      numCopies += *numSends;
    }
  }
};
} // namespace
