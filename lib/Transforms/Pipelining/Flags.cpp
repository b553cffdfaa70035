//===- Flags.cpp - What a user asks of a pipeline -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipelining/Flags.h"

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "ParallelDevice/Support/MeshFlags.h"
#include "Utils/Devices.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::pdev;

static std::optional<size_t> findStageAxis(MeshOp mesh, StringRef axis) {
  return mesh.findAxis(StringAttr::get(mesh.getContext(), axis));
}

static int64_t getStageAt(MeshOp mesh, size_t axis, int64_t position) {
  return position / computeStrides(mesh.getAxisSizes())[axis] %
         mesh.getAxisSizes()[axis];
}

/// By argument: the device of the first op that computes with it, or else its
/// own. TensorFlow gives every variable a device, whether asked to or not.
static llvm::MapVector<Value, StringAttr>
findRequestedDevices(func::FuncOp function) {
  dissolveLaunches(function);
  llvm::MapVector<Value, StringAttr> requests;
  DenseMap<Value, Value> origins;
  for (Value argument : function.getArguments())
    origins[argument] = argument;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Value operand : op->getOperands()) {
      Value origin = origins.lookup(operand);
      if (origin && op->getNumResults() == 1 &&
          isa<ConstrainOp, ReadVariableOp, tensor::CastOp>(op))
        origins[op->getResult(0)] = origin;
      else if (StringAttr device = getRequestedDevice(op); origin && device)
        requests.try_emplace(origin, device);
    }
  });
  for (BlockArgument argument : function.getArguments())
    if (auto own = function.getArgAttrOfType<StringAttr>(
            argument.getArgNumber(), PdevDialect::deviceAttrName))
      requests.try_emplace(argument, own);
  return requests;
}

static void readRequestedStages(func::FuncOp function, MeshOp mesh,
                                size_t axis) {
  DenseMap<StringAttr, int64_t> stages;
  for (int64_t position : llvm::seq(mesh.getSize()))
    stages.try_emplace(normalizeDevice(mesh.getDevice(position)),
                       getStageAt(mesh, axis, position));
  llvm::MapVector<Value, int64_t> requests;
  for (auto [argument, device] : findRequestedDevices(function))
    if (auto stage = stages.find(normalizeDevice(device));
        stage != stages.end())
      requests[argument] = stage->second;
  // One device for everything is a default, and not a division.
  if (!llvm::all_equal(llvm::make_second_range(requests)))
    for (auto [argument, stage] : requests)
      setArgumentStage(cast<BlockArgument>(argument), stage);
}

LogicalResult pdev::readPipeline(func::FuncOp function, MeshOp mesh,
                                 const PipelineFlags &flags) {
  Builder builder(function);
  auto checkArgument = [&](StringRef flag, unsigned index) -> LogicalResult {
    if (index < function.getNumArguments())
      return success();
    return emitError(function.getLoc(), flag)
           << " names argument " << index << ", but the function has "
           << function.getNumArguments();
  };
  for (unsigned index : flags.batch) {
    if (failed(checkArgument("--batch", index)))
      return failure();
    function.setArgAttr(index, PdevDialect::batchAttrName,
                        builder.getUnitAttr());
  }
  if (flags.microbatches > 0)
    function->setAttr(PdevDialect::microbatchesAttrName,
                      builder.getI64IntegerAttr(flags.microbatches));
  if (flags.axis.empty())
    return success();

  Location nowhere = builder.getUnknownLoc();
  std::optional<size_t> axis = findStageAxis(mesh, flags.axis);
  if (!axis)
    return emitError(nowhere, "--pipeline names the axis '")
           << flags.axis << "', but the mesh has " << mesh.getAxisNames();
  int64_t count = mesh.getAxisSizes()[*axis];
  if (count > pd::maxStages)
    return emitError(nowhere, "the pipeline has ")
           << count << " stages, and the limit is " << pd::maxStages;
  readRequestedStages(function, mesh, *axis);
  for (const std::string &flag : flags.stages) {
    pd::Result<pd::ArgumentStage> given = pd::ArgumentStage::parse(flag);
    if (!given)
      return emitError(nowhere, given.error().message);
    if (failed(checkArgument("--stage", given->argument)))
      return failure();
    BlockArgument argument = function.getArgument(given->argument);
    if (given->stage >= count)
      return emitError(argument.getLoc(), "--stage puts argument ")
             << given->argument << " on stage " << given->stage
             << ", but the stages are 0 to " << count - 1;
    setArgumentStage(argument, given->stage);
  }
  return success();
}

void pdev::divideMesh(func::FuncOp function, MeshOp mesh, StringRef name) {
  size_t axis = *findStageAxis(mesh, name);
  SmallVector<int64_t> sizes(mesh.getAxisSizes());
  SmallVector<SmallVector<Attribute>> members(std::exchange(sizes[axis], 1));
  for (int64_t position : llvm::seq(mesh.getSize()))
    members[getStageAt(mesh, axis, position)].push_back(
        mesh.getDevice(position));

  OpBuilder builder(function.getContext());
  SymbolTable symbols(mesh->getParentOp());
  SmallVector<Attribute> stages;
  Operation *last = mesh;
  for (auto [stage, devices] : llvm::enumerate(members)) {
    auto own = MeshOp::create(
        builder, mesh.getLoc(), "stage" + std::to_string(stage),
        mesh.getAxisNames(), sizes, builder.getArrayAttr(devices));
    own->setAttr(PdevDialect::stageAttrName,
                 builder.getI64IntegerAttr(static_cast<int64_t>(stage)));
    symbols.insert(own, std::next(std::exchange(last, own)->getIterator()));
    stages.push_back(own.getRef());
  }

  auto first = cast<FlatSymbolRefAttr>(stages.front());
  function->setAttr(PdevDialect::stagesAttrName, builder.getArrayAttr(stages));
  function->setAttr(PdevDialect::meshAttrName, first);
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto constraint = dyn_cast<ConstrainOp>(op))
      constraint.setMeshAttr(first);
    // A manual region keeps its mesh, and so will be unrolled.
    return isa<ManualOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
}
