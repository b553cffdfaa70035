//===- ReportStages.cpp - The schedule of a pipeline ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "ParallelDevice/Transforms/Costs.h"
#include "ParallelDevice/Transforms/Timeline.h"
#include "Report.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::pdev;

static std::vector<std::string> nameLayers(MeshOp mesh,
                                           ArrayRef<Report::Value> arguments) {
  auto weights =
      mesh->getAttrOfType<DenseI64ArrayAttr>(PdevDialect::layersAttrName);
  std::vector<std::string> names;
  for (uint64_t index : weights ? weights.asArrayRef() : ArrayRef<int64_t>()) {
    if (index >= arguments.size())
      continue;
    const Report::Value &weight = arguments[index];
    std::string name = !weight.layer.value_or("").empty() ? *weight.layer
                       : !weight.name.empty()
                           ? weight.name
                           : "argument " + std::to_string(index);
    if (names.empty() || names.back() != name)
      names.push_back(name);
  }
  return names;
}

void Report::addStages(func::FuncOp entry) {
  entry.walk([&](MarkOp mark) {
    if (std::optional<pd::Interval> ticks = getTicks(mark->getParentOp());
        ticks && mark.getLabel() == "microbatch")
      microbatches = std::max(microbatches, ticks->offset + ticks->size);
  });

  // Each repeat of a name is a device of its own.
  auto module = entry->getParentOfType<ModuleOp>();
  auto all = llvm::to_vector(
      module->getAttrOfType<ArrayAttr>(PdevDialect::devicesAttrName));
  std::vector<StageTimeline> timelines =
      simulateStages(entry).value_or(std::vector<StageTimeline>());
  double length = 0;
  for (const StageTimeline &timeline : timelines)
    length = std::max(length, timeline.end);
  length = std::max(length, 1.0);

  for (MeshOp mesh : module.getOps<MeshOp>()) {
    if (!getMeshStage(mesh))
      continue;
    Stage &stage = stages.emplace_back();
    for (Attribute name : mesh.getDevices()) {
      Attribute *place = llvm::find(all, name);
      if (place == all.end())
        continue;
      stage.devices.push_back(place - all.begin());
      *place = {};
    }
    stage.layers = nameLayers(mesh, arguments);
    for (const StageTimeline &timeline : timelines) {
      if (timeline.mesh != mesh.getRef())
        continue;
      stage.idleShare = 1 - timeline.busy / length;
      stage.inboxBytes = static_cast<int64_t>(timeline.inboxBytes);
      for (const auto &[label, microbatch, start, end] : timeline.spans)
        stage.spans.push_back(
            {label.str(), microbatch, start / length, end / length});
    }
  }
}
