//===- DeviceAnalysis.cpp - Who holds and runs what -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Outlining/DeviceAnalysis.h"

#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"

using namespace mlir;
using namespace mlir::pdev;

DeviceAnalysis::DeviceAnalysis(func::FuncOp function) : function(function) {
  if (auto devices = function->getParentOp()->getAttrOfType<ArrayAttr>(
          PdevDialect::devicesAttrName))
    for (StringAttr name : devices.getAsRange<StringAttr>())
      getIndex(name, indices.lookup(normalizeDevice(name)).size());
  getIndex(getFirstDevice(function));
  // Stages are parts of one mesh, so their repeats count together.
  DenseMap<StringAttr, size_t> occurrences;
  for (MeshOp mesh : function->getParentOfType<ModuleOp>().getOps<MeshOp>())
    if (getMeshStage(mesh))
      number(mesh, occurrences);

  for (BlockArgument argument : function.getArguments()) {
    auto name = function.getArgAttrOfType<StringAttr>(
        argument.getArgNumber(), PdevDialect::deviceAttrName);
    if (getHolders(argument).empty())
      homes[argument] = name ? getIndex(name) : 0;
  }
  visit(function.front());
}

int64_t DeviceAnalysis::getIndex(StringAttr name, size_t occurrence) {
  name = normalizeDevice(name);
  SmallVector<int64_t, 1> &occurrences = indices[name];
  while (occurrences.size() <= occurrence) {
    occurrences.push_back(names.size());
    names.push_back(name);
  }
  return occurrences[occurrence];
}

void DeviceAnalysis::number(MeshOp mesh,
                            DenseMap<StringAttr, size_t> &occurrences) {
  std::vector<int64_t> &devices = meshes[mesh.getRef()];
  for (auto name : mesh.getDevices().getAsRange<StringAttr>())
    devices.push_back(getIndex(name, occurrences[normalizeDevice(name)]++));
}

ArrayRef<int64_t> DeviceAnalysis::getDevices(FlatSymbolRefAttr mesh) {
  DenseMap<StringAttr, size_t> occurrences;
  if (!meshes.contains(mesh))
    number(getMesh(function, mesh), occurrences);
  return meshes[mesh];
}

SmallVector<int64_t> DeviceAnalysis::getHolders(Value value) {
  if (ParallelTensorType type = getParallelType(value.getType()))
    return llvm::to_vector(getDevices(type.getMesh()));
  if (auto home = homes.find(value); home != homes.end())
    return {home->second};
  return {};
}

SmallVector<int64_t> DeviceAnalysis::getParticipants(Operation *op) {
  llvm::SetVector<int64_t> devices;
  op->walk<WalkOrder::PreOrder>([&](Operation *nested) {
    for (Value value : nested->getOperands())
      devices.insert_range(getHolders(value));
    for (Value value : nested->getResults())
      devices.insert_range(getHolders(value));
    if (auto launch = dyn_cast<LaunchOp>(nested))
      devices.insert(getIndex(launch.getDeviceAttr()));
    auto replicate = dyn_cast<ReplicateOp>(nested);
    if (!replicate)
      return WalkResult::advance();
    devices.insert_range(getDevices(replicate.getMeshAttr()));
    return WalkResult::skip();
  });
  if (canSpanDevices(op))
    for (const CarriedValue &carried : getCarriedValues(op))
      devices.insert_range(getHolders(carried.values.front()));
  SmallVector<int64_t> sorted = llvm::to_vector(devices);
  llvm::sort(sorted);
  return sorted;
}

void DeviceAnalysis::visitControlFlow(Operation *op) {
  // A carried value lives where its first source that has a home does.
  SmallVector<CarriedValue> carriedValues = getCarriedValues(op);
  auto settle = [&](const CarriedValue &carried) {
    if (!getHolders(carried.values.front()).empty())
      return;
    const auto *source = llvm::find_if(carried.sources, [&](OpOperand *use) {
      return homes.contains(use->get());
    });
    int64_t home =
        source == carried.sources.end() ? 0 : homes[(*source)->get()];
    for (Value value : carried.values)
      homes[value] = home;
  };
  for (Region &region : op->getRegions()) {
    for (const CarriedValue &carried : carriedValues)
      if (Value(carried.values.front()).getParentRegion() == &region)
        settle(carried);
    for (Block &block : region)
      visit(block);
  }
  llvm::for_each(carriedValues, settle);
}

void DeviceAnalysis::visit(Block &block) {
  for (Operation &op : block) {
    // This numbers the devices of every mesh before anything is emitted.
    for (Value result : op.getResults())
      getHolders(result);
    if (auto replicate = dyn_cast<ReplicateOp>(op)) {
      (void)getDevices(replicate.getMeshAttr());
    } else if (auto launch = dyn_cast<LaunchOp>(op)) {
      int64_t device = getIndex(launch.getDeviceAttr());
      for (Value result : op.getResults())
        homes[result] = device;
    } else if (auto unpack = dyn_cast<UnpackOp>(op)) {
      for (auto [result, device] :
           llvm::zip_equal(op.getResults(), getHolders(unpack.getInput())))
        homes[result] = device;
    } else if (canSpanDevices(&op)) {
      visitControlFlow(&op);
    }
  }
}
