//===- LowerLayoutChanges.cpp - Explicit layout changes -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "Sharding/Bodies.h"
#include "Sharding/Reshard.h"
#include "Utils/PassDetail.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_LOWERLAYOUTCHANGESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

static Value reshard(OpBuilder &builder, Location loc, MeshOp mesh, Value input,
                     ParallelTensorType to, StringRef cause) {
  if (input.getType() == to)
    return input;
  Grid grid(mesh);
  Type type = to.getGlobalType();
  Layout from = grid.read(getLayoutOf(getParallelType(input.getType())), type);
  SmallVector<Step, 2> steps =
      planReshard(grid, type, from, grid.read(getLayoutOf(to), type));
  DeviceClasses classes(grid);
  classes.add(type, from);
  for (const Step &step : steps)
    classes.add(type, step.result);
  auto build = [&](PieceBuilder &b,
                   ValueRange arguments) -> SmallVector<Value> {
    b.cause = b.getStringAttr(cause);
    Piece piece{
        castValue(b, loc, b.getLocalType({{}, type, from}), arguments[0]), type,
        from};
    for (const Step &step : steps)
      piece = {buildStep(b, piece, step.kind, step.result), type, step.result};
    return {piece.local};
  };
  return classes.createRegion(builder, loc, to, input, build).getResult(0);
}

static void lower(Operation *op) {
  IRRewriter rewriter(op);
  Location loc = op->getLoc();
  Value value = op->getOperand(0);
  ParallelTensorType from = getParallelType(value.getType());
  ParallelTensorType to = getParallelType(op->getResult(0).getType());
  ParallelTensorType either = from ? from : to;
  MeshOp mesh = getMesh(op, either.getMesh());
  auto whole = ParallelTensorType::getReplicated(either.getGlobalType(),
                                                 either.getMesh());
  if (!from)
    value = BroadcastOp::create(rewriter, loc, whole, value);
  value = reshard(rewriter, loc, mesh, value, to ? to : whole,
                  ("the program has a " + op->getName().getStringRef()).str());
  if (!to)
    value = UnpackOp::create(rewriter, loc, value, mesh).getResult(0);
  rewriter.replaceOp(op, value);
}

namespace {
struct LowerLayoutChanges
    : pdev::impl::LowerLayoutChangesPassBase<LowerLayoutChanges> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isa<AssembleOp, DistributeOp, ReshardOp>(op))
        lower(op);
    });
  }
};
} // namespace
