//===- AssignStages.cpp - A region for each stage -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "Pipelining/BatchAnalysis.h"
#include "Pipelining/Homes.h"
#include "Pipelining/Layers.h"
#include "Sharding/Graph.h"
#include "Utils/Devices.h"
#include "Utils/PassDetail.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include "mlir/IR/Iterators.h"
#include <map>

namespace mlir::pdev {
#define GEN_PASS_DEF_ASSIGNSTAGESPASS
#include "ParallelDevice/Transforms/Passes.h.inc"
} // namespace mlir::pdev

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;
using namespace mlir::pdev::sharding;

/// Without a loop: what leads from the batch to a product or a lookup.
static SetVector<Operation *>
findOpsOnBatch(func::FuncOp function, const Dataflow &flow, ValueRange batch) {
  DenseSet<Value> fromBatch(llvm::from_range, batch);
  SmallVector<Operation *> ops;
  for (Operation &op : function.front().without_terminator()) {
    if (flow.isCopied(&op) ||
        llvm::none_of(flow.getSources(&op),
                      [&](Value source) { return fromBatch.contains(source); }))
      continue;
    fromBatch.insert_range(op.getResults());
    ops.push_back(&op);
  }
  DenseSet<Operation *> needed;
  for (Operation *op : llvm::reverse(ops)) {
    if (multiplies(op) || isa<GatherOp>(op))
      needed.insert(op);
    if (needed.contains(op))
      for (Value source : flow.getSources(op))
        needed.insert(source.getDefiningOp());
  }
  return {llvm::from_range, llvm::make_filter_range(ops, [&](Operation *op) {
            return needed.contains(op);
          })};
}

namespace {

class StageAssigner {
public:
  StageAssigner(func::FuncOp function, double memoryLimit)
      : function(function), flow(function), numStages(getNumStages(function)),
        memoryLimit(memoryLimit) {}

  LogicalResult run();

private:
  /// Ops by the place of their region in its block.
  using Regions =
      std::map<std::pair<int64_t, int64_t>, SmallVector<Operation *>>;

  SmallVector<int64_t> getStagesOf(ArrayRef<Layer> layers);
  LogicalResult assignLayers(const SetVector<Operation *> &ops,
                             ValueRange batch);
  Value copyInto(OpBuilder &builder, Value value, IRMapping &copies) const;
  void createRegions(const Regions &regions, Operation *before);
  void formLoop(scf::ForOp loop);
  void formOutside();
  void recordLayers();

  func::FuncOp function;
  Dataflow flow;
  int64_t numStages;
  double memoryLimit;
  /// The stage of each layer, and of each weight.
  SmallVector<int64_t> division;
  llvm::MapVector<Value, int64_t> weights;
  /// Of the layers' ops: 0 for the first stage's forward pass, and
  /// `2 * numStages - 2` for its backward pass.
  DenseMap<Operation *, int64_t> phases;
  DenseMap<Operation *, int64_t> stages;
  SmallVector<StageOp> created;
};

} // namespace

/// A second loop, for the smaller microbatches, follows the first.
SmallVector<int64_t> StageAssigner::getStagesOf(ArrayRef<Layer> layers) {
  if (!division.empty())
    return llvm::map_to_vector(llvm::seq(layers.size()), [&](size_t index) {
      return division[index * division.size() / layers.size()];
    });
  auto count =
      function->getAttrOfType<IntegerAttr>(PdevDialect::microbatchesAttrName);
  division =
      balanceStages(layers, numStages, count ? count.getInt() : 1, memoryLimit);
  for (auto [layer, stage] : llvm::zip_equal(layers, division))
    weights.try_emplace(layer.weight, stage);
  return division;
}

LogicalResult StageAssigner::assignLayers(const SetVector<Operation *> &ops,
                                          ValueRange batch) {
  FailureOr<Layers> found = findLayers(flow, ops, batch);
  if (failed(found))
    return failure();
  SmallVector<int64_t> chosen = getStagesOf(found->layers);
  int64_t lastPhase = 2 * numStages - 2;
  // An op without a layer runs just before its first user.
  DenseMap<Operation *, int64_t> firstUse;
  for (Operation *op : llvm::reverse(ops)) {
    int64_t phase = firstUse.lookup_or(op, numStages - 1);
    if (auto place = found->places.find(op); place != found->places.end()) {
      auto [layer, isBackward] = place->second;
      phase = isBackward ? lastPhase - chosen[layer] : chosen[layer];
    }
    phases[op] = phase;
    stages[op] = std::min(phase, lastPhase - phase);
    for (Value source : flow.getSources(op))
      if (Operation *before = source.getDefiningOp())
        firstUse[before] = std::min(firstUse.lookup_or(before, phase), phase);
  }
  return success();
}

Value StageAssigner::copyInto(OpBuilder &builder, Value value,
                              IRMapping &copies) const {
  Operation *op = value.getDefiningOp();
  if (flow.isCopied(op) && !copies.contains(value)) {
    for (OpOperand *use : getInputs(op))
      copyInto(builder, use->get(), copies);
    builder.clone(*op, copies);
  }
  return copies.lookupOrDefault(value);
}

void StageAssigner::createRegions(const Regions &regions, Operation *before) {
  for (const auto &[place, ops] : regions) {
    OpBuilder builder(before);
    auto region = StageOp::create(
        builder, ops.back()->getLoc(), TypeRange(), place.second,
        isMicrobatchLoop(before->getParentOp()) && place.first >= numStages);
    Block *body = builder.createBlock(&region.getRegion());
    IRMapping copies;
    for (Operation *op : ops) {
      for (OpOperand *use : getInputs(op))
        use->set(copyInto(builder, use->get(), copies));
      op->moveBefore(body, body->end());
    }
    created.push_back(region);
  }
}

/// Replaces a region that has no terminator by one that yields what is used
/// outside it.
static void addResults(const Grid &grid, StageOp open) {
  Block *body = open.getBody();
  auto isOutside = [&](OpOperand &use) {
    return !body->findAncestorOpInBlock(*use.getOwner());
  };
  SmallVector<Value> results;
  for (Operation &op : *body)
    for (Value result : op.getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        results.push_back(result);

  OpBuilder builder(open);
  auto region =
      StageOp::create(builder, open.getLoc(), ValueRange(results).getTypes(),
                      open.getNumber(), open.getBackward());
  region.getRegion().takeBody(open.getRegion());
  open.erase();
  builder.setInsertionPointToEnd(body);
  YieldOp::create(builder, region.getLoc(), results);
  for (auto [value, result] : llvm::zip_equal(results, region.getResults())) {
    value.replaceUsesWithIf(result, isOutside);
    if (hasLayout(value.getType()))
      grid.setLayout(result, grid.getLayout(value));
  }
}

void StageAssigner::formLoop(scf::ForOp loop) {
  Regions regions;
  for (Operation &op : loop.getOps())
    if (phases.contains(&op))
      regions[{phases.at(&op), stages.at(&op)}].push_back(&op);
  createRegions(regions, loop.getBody()->getTerminator());
}

/// The regions go in waves, so that a stage does all that it can before it
/// waits for another.
void StageAssigner::formOutside() {
  DenseMap<Operation *, int64_t> waves;
  DenseMap<Value, int64_t> lastAccesses;
  SmallVector<int64_t> lastEffects(numStages);
  llvm::MapVector<Operation *, Regions> all;
  Regions regions;
  for (Operation &op : function.front()) {
    if (isMicrobatchLoop(&op) || !op.getNextNode()) {
      all[&op] = std::exchange(regions, {});
      waves.clear();
    }
    if (!stages.contains(&op))
      continue;
    int64_t stage = stages.at(&op);
    bool isOrdered = !isMemoryEffectFree(&op) &&
                     !isa<AssignVariableOp, ReadVariableOp>(op) &&
                     !isa<CheckOp, linalg::LinalgOp>(op);
    int64_t wave = isOrdered ? lastEffects[stage] : 0;
    SmallVector<Value, 2> sources = flow.getSources(&op);
    for (Value source : sources) {
      wave = std::max(wave, lastAccesses.lookup(source));
      if (Operation *from = source.getDefiningOp(); waves.contains(from))
        wave = std::max(wave, waves[from] + (stages.at(from) != stage ? 1 : 0));
    }
    for (Value source : sources)
      if (isa<VariableType>(source.getType()))
        lastAccesses[source] = wave;
    if (isOrdered)
      lastEffects[stage] = wave;
    regions[{waves[&op] = wave, stage}].push_back(&op);
  }
  for (auto &[before, own] : all)
    createRegions(own, before);
}

void StageAssigner::recordLayers() {
  SmallVector<SmallVector<int64_t>> arguments(numStages);
  for (auto [weight, stage] : weights)
    if (auto argument = dyn_cast<BlockArgument>(weight))
      arguments[stage].push_back(argument.getArgNumber());
  for (auto [name, own] : llvm::zip_equal(
           function->getAttrOfType<ArrayAttr>(PdevDialect::stagesAttrName),
           arguments))
    getMesh(function, cast<FlatSymbolRefAttr>(name))
        ->setAttr(PdevDialect::layersAttrName,
                  DenseI64ArrayAttr::get(function.getContext(), own));
}

LogicalResult StageAssigner::run() {
  auto loops =
      llvm::filter_to_vector(function.getOps<scf::ForOp>(), isMicrobatchLoop);
  for (scf::ForOp loop : loops) {
    SetVector<Operation *> ops;
    for (Operation &op : loop.getBody()->without_terminator())
      if (!flow.isCopied(&op))
        ops.insert(&op);
    if (failed(assignLayers(ops, {})))
      return failure();
  }
  auto batch = llvm::to_vector_of<Value>(getBatchArguments(function));
  if (loops.empty() &&
      failed(assignLayers(findOpsOnBatch(function, flow, batch), batch)))
    return failure();
  chooseHomes(function, flow, weights.getArrayRef(), stages);

  recordLayers();
  DenseSet<int64_t> busy(llvm::from_range, division);
  if (int64_t count = std::max<int64_t>(busy.size(), 1); count < numStages)
    emitWarning(function.getLoc(), "only ")
        << count << " of the " << numStages << " stages have a layer; a layer "
        << "is the use of a weight, and a loop over layers counts as one";

  for (scf::ForOp loop : loops)
    formLoop(loop);
  formOutside();
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (flow.isCopied(op) && op->use_empty())
      op->erase();
  });
  for (StageOp region : created)
    addResults(flow.grid, region);
  return success();
}

namespace {

struct AssignStages : pdev::impl::AssignStagesPassBase<AssignStages> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp function : getPartitionedFunctions(getOperation()))
      if (getNumStages(function) > 0 && function.getOps<StageOp>().empty() &&
          failed(
              StageAssigner(function, static_cast<double>(memoryLimit)).run()))
        return signalPassFailure();
  }
};

} // namespace
