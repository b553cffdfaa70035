//===- ScheduleMicrobatches.cpp - One forward, one backward ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "Pipelining/StageSplitter.h"
#include "Sharding/Rules/Shared.h"
#include "Utils/Functions.h"
#include "Utils/PassDetail.h"

namespace mlir::pdev {
#define GEN_PASS_DEF_SCHEDULEMICROBATCHESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;

/// An embedding's gradient goes straight into its accumulator, so that a
/// microbatch touches only its own rows of the table.
static void scatterIntoTotal(BlockArgument total) {
  auto sum = total.hasOneUse()
                 ? dyn_cast<linalg::GenericOp>(*total.user_begin())
                 : nullptr;
  if (!sum || sum.getNumDpsInputs() != 2 || sum.getInputs()[0] != total ||
      !sharding::FactorRule::get(sum).tensors.front().isAddend ||
      !isa<arith::AddFOp>(sum.getBody()->front()))
    return;
  auto scatter = sum.getInputs()[1].getDefiningOp<ScatterOp>();
  if (!scatter || !scatter->hasOneUse() ||
      scatter->getBlock() != sum->getBlock() ||
      scatter.getReduction() != Reduction::Sum ||
      !sharding::isZeros(scatter.getDest()))
    return;
  scatter.getDestMutable().set(total);
  IRRewriter(sum).replaceOp(sum, scatter);
}

static void markMicrobatches(scf::ForOp loop) {
  auto builder = OpBuilder::atBlockBegin(loop.getBody());
  MarkOp::create(builder, loop.getLoc(), "microbatch", loop.getInductionVar());
  builder.setInsertionPoint(loop.getBody()->getTerminator());
  MarkOp::create(builder, loop.getLoc(), "", loop.getInductionVar());
  loop->removeAttr(PdevDialect::microbatchesAttrName);
}

static Type moveToMesh(Type type, Attribute mesh) {
  ParallelTensorType own = getParallelType(type);
  return withValueType(
      type,
      ParallelTensorType::get(type.getContext(), own.getGlobalType(),
                              cast<FlatSymbolRefAttr>(mesh), own.getSplits(),
                              own.getPartialReduction(), own.getPartialAxes(),
                              own.getVaryingAxes(), own.getComponents()));
}

static LogicalResult splitStages(func::FuncOp function, ArrayAttr meshes) {
  auto whole = dyn_cast<ReplicateOp>(function.front().front());
  if (!whole || !function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(whole->getNextNode()) ||
      whole.getMeshAttr() != meshes[0] ||
      !llvm::equal(whole.getInputs(), function.getArguments()))
    return emitError(function.getLoc(),
                     "a function with stages must be partitioned first");
  std::deque<StageSplitter> splitters;
  for (Region &body : whole.getBodies())
    if (failed(splitters.emplace_back(body.front(), meshes).run()))
      return failure();

  SmallVector<SmallVector<Value>> inputs(meshes.size()), results(meshes.size());
  for (BlockArgument argument : function.getArguments()) {
    int64_t stage = getArgumentStage(argument).value_or(0);
    argument.setType(moveToMesh(argument.getType(), meshes[stage]));
    inputs[stage].push_back(argument);
  }
  for (auto [result, yielded] : llvm::zip_equal(
           whole.getResults(), whole.getBody(0)->back().getOperands())) {
    int64_t stage = splitters.front().getHome(yielded).value_or(0);
    result.setType(moveToMesh(result.getType(), meshes[stage]));
    results[stage].push_back(result);
  }

  OpBuilder builder(whole);
  for (int64_t stage : llvm::seq(std::ssize(meshes))) {
    auto own = ReplicateOp::create(
        builder, whole.getLoc(), ValueRange(results[stage]).getTypes(),
        cast<FlatSymbolRefAttr>(meshes[stage]), inputs[stage],
        whole.getBodyOfDeviceAttr(), whole.getNumRegions());
    for (auto [body, splitter] : llvm::zip_equal(own.getBodies(), splitters))
      body.push_back(splitter.takeBody(stage).release());
    for (auto [old, result] : llvm::zip_equal(results[stage], own.getResults()))
      old.replaceAllUsesWith(result);
  }
  whole.erase();
  updateFunctionType(function);
  return success();
}

static LogicalResult scheduleMicrobatches(func::FuncOp function) {
  auto meshes = function->getAttrOfType<ArrayAttr>(PdevDialect::stagesAttrName);
  function.walk([&](scf::ForOp loop) {
    if (!isMicrobatchLoop(loop))
      return;
    llvm::for_each(loop.getRegionIterArgs(), scatterIntoTotal);
    if (!meshes)
      markMicrobatches(loop);
  });
  if (meshes && failed(splitStages(function, meshes)))
    return failure();
  function->removeAttr(PdevDialect::stagesAttrName);
  function->removeAttr(PdevDialect::microbatchesAttrName);
  for (unsigned index : llvm::seq(function.getNumArguments()))
    for (StringRef name :
         {PdevDialect::batchAttrName, PdevDialect::stageAttrName})
      if (function.getArgAttr(index, name))
        function.removeArgAttr(index, name);
  return success();
}

namespace {

struct ScheduleMicrobatches
    : pdev::impl::ScheduleMicrobatchesPassBase<ScheduleMicrobatches> {
  void runOnOperation() override {
    for (func::FuncOp function : getPublicFunctions(getOperation()))
      if (failed(scheduleMicrobatches(function)))
        return signalPassFailure();
  }
};

} // namespace
