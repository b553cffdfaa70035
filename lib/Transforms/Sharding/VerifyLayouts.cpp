//===- VerifyLayouts.cpp - The check between the partitioner's passes -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/VerifyLayouts.h"

#include "Sharding/Factors.h"
#include "Sharding/Reshard.h"
#include "Sharding/Rules/Shared.h"
#include "Utils/PassDetail.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_VERIFYLAYOUTSPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

static LogicalResult verifyAttributes(func::FuncOp function) {
  MeshOp mesh = getPartitionMesh(function);
  auto verify = [&](Value value, Attribute attribute) {
    return !attribute ||
           succeeded(verifyLayout(
               [&] { return emitError(value.getLoc(), "a value "); },
               cast<LayoutAttr>(attribute),
               std::ssize(getShape(value.getType())), mesh));
  };
  for (BlockArgument argument : function.getArguments())
    if (!verify(argument, function.getArgAttr(argument.getArgNumber(),
                                              PdevDialect::layoutAttrName)))
      return failure();
  for (OpOperand &result : function.front().back().getOpOperands())
    if (!verify(result.get(),
                function.getResultAttr(result.getOperandNumber(),
                                       PdevDialect::layoutAttrName)))
      return failure();
  WalkResult walk = function.walk([&](Operation *op) -> WalkResult {
    if (auto constraint = dyn_cast<ConstrainOp>(op))
      return success(verify(constraint, constraint.getLayout()));
    if (auto layouts =
            op->getAttrOfType<ArrayAttr>(PdevDialect::layoutsAttrName))
      for (auto [result, layout] : llvm::zip(op->getResults(), layouts))
        if (!verify(result, layout))
          return failure();
    return success();
  });
  return failure(walk.wasInterrupted());
}

/// The layouts must be those that one choice of the factors' splits gives.
static LogicalResult verifyCompute(const Grid &grid, const Node &node,
                                   const Layouts &layouts) {
  AxisSet passed = 0;
  for (auto [tensor, slot] : llvm::zip_equal(node.rule.tensors, node.slots))
    passed |= tensor.isAddend ? layouts[slot].partial : 0;
  FactorSplits splits(grid, node.rule, passed);
  for (auto [tensor, slot] : llvm::zip_equal(node.rule.tensors, node.slots))
    splits.adoptExactly(tensor, layouts[slot]);
  for (auto [tensor, slot] : llvm::zip_equal(node.rule.tensors, node.slots)) {
    Layout needed = splits.getLayout(tensor, layouts[slot]);
    if (passed && (tensor.isAddend || !tensor.use))
      needed.setPartial(passed, Reduction::Sum);
    if (needed != layouts[slot])
      return node.op->emitOpError()
             << (tensor.use ? "needs an operand in " : "gives a result in ")
             << grid.write(needed) << ", but it has "
             << grid.write(layouts[slot]);
  }
  return success();
}

static LogicalResult verifyConstraint(const Grid &grid, ConstrainOp op,
                                      const Layout &from, const Layout &to,
                                      Stage stage) {
  if (stage < Stage::Collectives)
    return success();
  SmallVector<Step, 2> steps = planReshard(grid, op.getType(), from, to);
  if (steps.size() != 1 || op.getStep() != steps.front().kind)
    return op.emitOpError("does not name the one step from ")
           << grid.write(from);
  if (!op.getJoined())
    return success();
  auto next = dyn_cast<ConstrainOp>(op->getNextNode());
  auto getKind = [&](ConstrainOp step) {
    Layout layout = grid.getLayout(step.getInput());
    return std::tuple(step.getStep(),
                      layout.partial & ~grid.getLayout(step).partial,
                      layout.reduction, step.getType().getElementType(),
                      step.getType().hasStaticShape());
  };
  if (op.getStep() != ReshardStep::AllReduce ||
      !op.getType().hasStaticShape() || !next || getKind(next) != getKind(op))
    return op.emitOpError("is joined to no all-reduce of its kind");
  return success();
}

static LogicalResult verifyNode(const Grid &grid, const Node &node,
                                const Layouts &layouts, Stage stage) {
  if (node.kind == Node::Compute)
    return verifyCompute(grid, node, layouts);
  const Layout &from = layouts[node.slots.front()],
               &to = layouts[node.slots.back()];
  if (auto constraint = dyn_cast<ConstrainOp>(node.op))
    return verifyConstraint(grid, constraint, from, to, stage);
  Layout needed = node.getNeeded(to);
  if (from.partial && !needed.partial)
    return node.op->emitOpError("cannot pass on a partial value");
  // Zeros are their own partial sums.
  if (!from.partial && needed.reduction == Reduction::Sum &&
      isZeros(node.rule.tensors.front().value))
    needed.partial = 0;
  if (from != needed)
    return node.op->emitOpError("needs an operand in ")
           << grid.write(needed) << ", but it has " << grid.write(from);
  return success();
}

LogicalResult sharding::verifyLayouts(func::FuncOp function, Stage stage) {
  if (failed(verifyAttributes(function)))
    return failure();
  if (stage == Stage::Propagated)
    return success();
  Graph graph(function);
  Layouts layouts = graph.readLayouts();
  return success(llvm::all_of(graph.nodes, [&](const Node &node) {
    return succeeded(verifyNode(graph.grid, node, layouts, stage));
  }));
}

namespace {
struct VerifyLayouts : pdev::impl::VerifyLayoutsPassBase<VerifyLayouts> {
  using Base::Base;

  void runOnOperation() override {
    auto stage = llvm::StringSwitch<std::optional<Stage>>(after)
                     .Case("propagation", Stage::Propagated)
                     .Case("reshards", Stage::Resharded)
                     .Case("collectives", Stage::Collectives)
                     .Default(std::nullopt);
    if (!stage) {
      getOperation().emitError(
          "'after' must be propagation, reshards or collectives");
      return signalPassFailure();
    }
    for (func::FuncOp function : getPartitionedFunctions(getOperation()))
      if (failed(verifyLayouts(function, *stage)))
        return signalPassFailure();
  }
};
} // namespace
