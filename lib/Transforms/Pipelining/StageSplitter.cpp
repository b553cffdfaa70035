//===- StageSplitter.cpp - A body for each stage --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelining/StageSplitter.h"

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/MeshFlags.h"
#include "Utils/Devices.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::pipelining;

static OpBuilder atEndOf(Workspace &space, MLIRContext *context) {
  OpBuilder builder(context);
  builder.setInsertionPointToEnd(space.block.get());
  return builder;
}

StageSplitter::StageSplitter(Block &body, ArrayAttr meshes)
    : body(body), meshes(meshes), outside(meshes.size()) {
  for (BlockArgument argument : body.getArguments()) {
    int64_t stage = getArgumentStage(argument).value_or(0);
    homes[argument] = {stage, Site::Outside};
    outside[stage].values.map(
        argument, outside[stage].block->addArgument(argument.getType(),
                                                    argument.getLoc()));
  }
}

/// After a failure, the unfinished blocks still use each other's values.
StageSplitter::~StageSplitter() {
  for (StageLoop &each : loops)
    for (bool isBackward : {false, true})
      each.getPass(isBackward).block->dropAllReferences();
}

std::optional<int64_t> StageSplitter::getHome(Value value) const {
  auto found = homes.find(value);
  return found == homes.end() ? std::nullopt
                              : std::optional(found->second.stage);
}

Workspace &StageSplitter::getWorkspace(Site site) {
  return site.pass == Site::Outside
             ? outside[site.stage]
             : loops[site.stage].getPass(site.pass == Site::Backward);
}

StageSplitter::Site StageSplitter::getSite(StageOp region) const {
  return {region.getNumberAttr().getInt(), !loop ? Site::Outside
                                           : region.getBackward()
                                               ? Site::Backward
                                               : Site::Forward};
}

/// Appends a copy of `op`, and returns whether the site has all its inputs.
bool StageSplitter::copy(Site site, Operation *op) {
  for (OpOperand *use : getInputs(op))
    if (!get(site, use->get()))
      return false;
  Workspace &space = getWorkspace(site);
  atEndOf(space, op->getContext()).clone(*op, space.values);
  return true;
}

Value StageSplitter::transfer(Site from, Value local, Site to) {
  MLIRContext *context = local.getContext();
  OpBuilder sender(context), receiver = atEndOf(getWorkspace(to), context);
  sender.setInsertionPointAfterValue(local);
  FailureOr<Value> received =
      createTransfer(sender, receiver, local, meshes[from.stage],
                     meshes[to.stage], nextChannel++);
  if (failed(received))
    return {};
  if (from.pass != Site::Outside)
    links.insert({&getWorkspace(from), &getWorkspace(to)});
  return *received;
}

Value StageSplitter::get(Site site, Value value) {
  Workspace &space = getWorkspace(site);
  if (Value local = space.values.lookupOrNull(value))
    return local;
  auto home = homes.find(value);
  // What is in no region, such as an offset, is computed wherever it is needed.
  if (home == homes.end()) {
    Operation *op = value.getDefiningOp();
    return op && copy(site, op) ? space.values.lookup(value) : Value();
  }

  Site from = home->second;
  Value local;
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (type && type.hasStaticShape() && type.getNumElements() == 0) {
    OpBuilder builder = atEndOf(space, value.getContext());
    local =
        tensor::EmptyOp::create(builder, value.getLoc(), type, ValueRange());
  } else if (from.pass == Site::Outside && site.pass != Site::Outside) {
    local = get({site.stage, Site::Outside}, value);
  } else if (Value earlier = site.pass == Site::Backward
                                 ? getWorkspace({site.stage, Site::Forward})
                                       .values.lookupOrNull(value)
                                 : Value()) {
    local = loops[site.stage].keep(earlier);
  } else if (from.stage != site.stage) {
    local = transfer(from, getWorkspace(from).values.lookup(value), site);
  }
  if (local)
    space.values.map(value, local);
  return local;
}

LogicalResult StageSplitter::add(StageOp region) {
  Site site = getSite(region);
  for (Operation &op : region.getBody()->without_terminator())
    if (!copy(site, &op))
      return op.emitOpError("uses a value that cannot reach stage ")
             << site.stage << " in time";
  for (auto [result, yielded] : llvm::zip_equal(
           region.getResults(), region.getBody()->back().getOperands())) {
    Value local = get(site, yielded);
    if (!local)
      return region.emitOpError("yields a value that cannot reach it in time");
    getWorkspace(site).values.map(result, local);
    homes[result] = site;
  }
  return success();
}

/// Without some message each way, one stage could run ahead of the other, and
/// its messages would pile up.
void StageSplitter::link(Site from, Site to) {
  if (links.contains({&getWorkspace(from), &getWorkspace(to)}))
    return;
  OpBuilder builder = atEndOf(getWorkspace(from), meshes.getContext());
  auto type = RankedTensorType::get({}, builder.getI8Type());
  Value token = arith::ConstantOp::create(builder, loop->getLoc(),
                                          builder.getZeroAttr(type));
  transfer(from, token, to);
  (*token.user_begin())
      ->setAttr(PdevDialect::causeAttrName,
                builder.getStringAttr("it keeps two stages in step"));
}

LogicalResult StageSplitter::addCarried(scf::ForOp op,
                                        SmallVectorImpl<size_t> &places) {
  for (auto [current, start, next] : llvm::zip_equal(
           op.getRegionIterArgs(), op.getInitArgs(), op.getYieldedValues())) {
    auto owner = next.getDefiningOp<StageOp>();
    if (!owner || owner->getParentOp() != op)
      return op.emitOpError("carries a value that none of its stages gives");
    Site site = getSite(owner);
    Value first = get({site.stage, Site::Outside}, start);
    if (!first)
      return op.emitOpError("starts from a value that no stage has");
    StageLoop &own = loops[site.stage];
    places.push_back(own.addCarried(site.pass == Site::Backward, first));
    getWorkspace(site).values.map(current, own.carried.back().current);
  }
  return success();
}

LogicalResult StageSplitter::add(scf::ForOp op) {
  std::optional<int64_t> begin = getConstantIntValue(op.getLowerBound()),
                         end = getConstantIntValue(op.getUpperBound());
  if (!begin || !end || *begin < 0 || *end <= *begin ||
      *end > pd::maxMicrobatches || !isOneInteger(op.getStep()) ||
      !op.getStep().getType().isIndex())
    return op.emitOpError("must count some microbatches, one at a time");
  loop = op;
  int64_t count = std::ssize(meshes);
  for (int64_t stage : llvm::seq(count)) {
    StageLoop &own =
        loops.emplace_back(op.getLoc(), *begin, *end, count - 1 - stage);
    for (bool isBackward : {false, true}) {
      Workspace &pass = own.getPass(isBackward);
      pass.values.map(op.getInductionVar(), pass.block->getArgument(0));
    }
  }
  SmallVector<size_t> places;
  if (failed(addCarried(op, places)) || failed(add(*op.getBody())))
    return failure();
  for (int64_t stage : llvm::seq(count - 1))
    link({stage, Site::Forward}, {stage + 1, Site::Forward});
  for (int64_t stage : llvm::reverse(llvm::seq(count - 1)))
    link({stage + 1, Site::Backward}, {stage, Site::Backward});

  for (auto [next, place] : llvm::zip_equal(op.getYieldedValues(), places))
    loops[homes[next].stage].carried[place].next = get(homes[next], next);
  SmallVector<SmallVector<Value>> results;
  for (auto [own, space] : llvm::zip_equal(loops, outside)) {
    OpBuilder builder = atEndOf(space, op.getContext());
    results.push_back(own.create(builder));
  }
  for (auto [result, next, place] :
       llvm::zip_equal(op.getResults(), op.getYieldedValues(), places)) {
    int64_t stage = homes[next].stage;
    outside[stage].values.map(result, results[stage][place]);
    homes[result] = {stage, Site::Outside};
  }
  loop = nullptr;
  loops.clear();
  links.clear();
  return success();
}

LogicalResult StageSplitter::add(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (auto region = dyn_cast<StageOp>(op)) {
      if (failed(add(region)))
        return failure();
    } else if (isMicrobatchLoop(&op) && !loop) {
      if (failed(add(cast<scf::ForOp>(op))))
        return failure();
    } else if (!isa<DeviceIdOp>(op) && !isMemoryEffectFree(&op)) {
      return op.emitOpError("has effects, and so must be in a 'pdev.stage'");
    }
  }
  return success();
}

LogicalResult StageSplitter::run() {
  if (failed(add(body)))
    return failure();
  Operation *yield = body.getTerminator();
  SmallVector<SmallVector<Value>> results(outside.size());
  for (Value result : yield->getOperands()) {
    int64_t stage = getHome(result).value_or(0);
    if (!results[stage].emplace_back(get({stage, Site::Outside}, result)))
      return yield->emitOpError("yields a value that no stage has");
  }
  for (auto [space, own] : llvm::zip_equal(outside, results)) {
    OpBuilder builder = atEndOf(space, yield->getContext());
    YieldOp::create(builder, yield->getLoc(), own);
  }
  return success();
}
