//===- Report.cpp - What a compiled program costs -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "ParallelDevice/Dialect/Utils/Stages.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Transforms/Costs.h"
#include "ParallelDevice/Transforms/Sharding/Layout.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::pdev;

/// A dynamic size counts as 1.
static int64_t getBytes(Type type) {
  std::optional<pd::TensorSpec> spec = getTensorSpec(type);
  if (!spec)
    return 0;
  llvm::replace(spec->shape, pd::dynamicSize, int64_t{1});
  pd::Result<size_t> bytes = spec->getByteSize();
  return bytes ? static_cast<int64_t>(*bytes) : 0;
}

static Report::Collective describe(Operation *op) {
  Report::Collective collective{op->getName().stripDialect().str(),
                                {},
                                0,
                                1,
                                formatLocation(op->getLoc()),
                                "the program asks for it"};
  collective.op = getName(op->getLoc());
  if (isa<BroadcastOp, SendOp>(op))
    collective.cause = "another device uses the value";
  if (auto send = dyn_cast<SendOp>(op))
    if (auto mesh = dyn_cast<FlatSymbolRefAttr>(send.getPeer()))
      if (std::optional<int64_t> stage = getMeshStage(getMesh(op, mesh)))
        collective.cause = llvm::formatv("stage {0} uses the value", *stage);
  if (auto cause = op->getAttrOfType<StringAttr>(PdevDialect::causeAttrName))
    collective.cause = cause.str();
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    collective.bytes = std::max(collective.bytes, getBytes(value.getType()));
  if (auto bytes = op->getAttrOfType<IntegerAttr>(PdevDialect::bytesAttrName))
    collective.bytes = bytes.getValue().getSExtValue();
  if (auto grouped = dyn_cast<GroupedOpInterface>(op);
      grouped && !grouped.getGroupsAttr()) {
    ArrayAttr axes = grouped.getAxesAttr();
    if (auto region = op->getParentOfType<ReplicateOp>(); region && !axes)
      axes = getMesh(op, region.getMeshAttr()).getAxisNames();
    for (Attribute axis : axes ? axes.getValue() : ArrayRef<Attribute>())
      collective.axes.push_back(cast<StringAttr>(axis).str());
  }
  for (Operation *around = op->getParentOp();
       !isa<func::FuncOp>(around) && collective.runs;
       around = around->getParentOp()) {
    if (isa<LaunchOp, ReplicateOp>(around))
      continue;
    std::optional<int64_t> trips = getTripCount(around);
    if (std::optional<pd::Interval> ticks =
            isa<scf::IfOp>(around) &&
                    around->getRegion(0).isAncestor(op->getParentRegion())
                ? getTicks(around)
                : std::nullopt) {
      trips = ticks->size;
      around = around->getParentOp();
    }
    collective.runs =
        trips ? llvm::checkedMul(*trips, *collective.runs) : std::nullopt;
  }
  return collective;
}

/// With the op that each was found at.
using Collectives = std::vector<std::pair<Report::Collective, Operation *>>;

static void addCollectives(Region &region, Collectives &collectives);

/// The bodies mostly have the same collectives, on pieces of different sizes.
static void addCollectives(ReplicateOp op, Collectives &collectives) {
  size_t first = collectives.size();
  for (Region &body : op.getBodies()) {
    Collectives own;
    addCollectives(body, own);
    for (auto [index, entry] : llvm::enumerate(own)) {
      const Report::Collective &collective = entry.first;
      Report::Collective *twin = first + index < collectives.size()
                                     ? &collectives[first + index].first
                                     : nullptr;
      if (twin && twin->kind == collective.kind &&
          twin->location == collective.location)
        twin->bytes = std::max(twin->bytes, collective.bytes);
      else
        collectives.push_back(entry);
    }
  }
}

static void addCollectives(Region &region, Collectives &collectives) {
  for (Operation &op : region.getOps()) {
    if (auto replicate = dyn_cast<ReplicateOp>(op))
      addCollectives(replicate, collectives);
    else if (isa<BroadcastOp, GroupedOpInterface, KeyedOpInterface, SendOp>(
                 op) &&
             !isa<DeviceIdOp>(op))
      collectives.emplace_back(describe(&op), &op);
    else
      for (Region &nested : op.getRegions())
        addCollectives(nested, collectives);
  }
}

static Report::Value describe(Type type, Operation *user) {
  ParallelTensorType parallel = getParallelType(type);
  Report::Value value{llvm::formatv("{0}", parallel ? parallel.getGlobalType()
                                                    : getValueType(type)),
                      "on one device",
                      {}};
  value.bytes =
      getBytes(parallel ? parallel.getGlobalType() : getValueType(type));
  if (!parallel)
    return value;
  if (!parallel.isGlobal()) {
    value.layout = "one for each device";
    return value;
  }
  MeshOp mesh = getMesh(user, parallel.getMesh());
  sharding::Grid grid(mesh);
  value.stage = getMeshStage(mesh);
  value.layout = grid.describe(
      grid.read(sharding::getLayoutOf(parallel), parallel.getGlobalType()));
  if (parallel.getGlobalType().hasStaticShape())
    for (int64_t position : llvm::seq(mesh.getSize()))
      value.pieces.push_back(getPieces(parallel, mesh, position));
  return value;
}

/// Of the arguments in `candidates`, the one that `op` depends on most
/// directly.
static unsigned findNearest(Operation *op, ArrayRef<unsigned> candidates) {
  constexpr size_t mostVisited = 4096;
  SetVector<Value> seen(llvm::from_range, op->getOperands());
  for (size_t i = 0;
       candidates.size() > 1 && i < std::min(seen.size(), mostVisited); ++i) {
    auto argument = dyn_cast<BlockArgument>(seen[i]);
    Operation *owner =
        argument ? argument.getOwner()->getParentOp() : seen[i].getDefiningOp();
    if (isa<func::FuncOp>(owner)) {
      if (llvm::is_contained(candidates, argument.getArgNumber()))
        return argument.getArgNumber();
    } else if (argument && isa<ReplicateOp>(owner)) {
      seen.insert(owner->getOperand(argument.getArgNumber()));
    } else {
      seen.insert_range(owner->getOperands());
    }
  }
  return candidates.front();
}

size_t Report::addToLayer(StringRef name, double Layer::*figure,
                          double amount) {
  size_t index = 0;
  if (!name.empty()) {
    size_t parent = addToLayer(getScope(name), figure, amount);
    auto [entry, isNew] = layerIndices.try_emplace(name, layers.size());
    index = entry->second;
    if (isNew) {
      layers[parent].children.push_back(index);
      layers.push_back({name.str()});
    }
  }
  layers[index].*figure += amount;
  return index;
}

std::vector<const Report::Collective *> Report::getCostliestFirst() const {
  std::vector<const Collective *> sorted;
  llvm::append_range(sorted, llvm::make_pointer_range(collectives));
  llvm::sort(sorted, [](const Collective *x, const Collective *y) {
    return std::pair(y->getTotalBytes(), x) < std::pair(x->getTotalBytes(), y);
  });
  return sorted;
}

void Report::addGivenLayouts(ModuleOp module) {
  for (auto entry : module.getOps<func::FuncOp>()) {
    if (!entry.isPublic() || entry.isExternal())
      continue;
    givenAxes.resize(entry.getNumArguments());
    for (auto [index, own] : llvm::enumerate(givenAxes))
      if (auto layout = entry.getArgAttrOfType<LayoutAttr>(
              index, PdevDialect::layoutAttrName))
        for (SplitAttr split : layout.getSplits())
          llvm::append_range(own, split.getAxes());
  }
}

void Report::addTraffic(ModuleOp module) {
  if (auto meshes = module.getOps<MeshOp>(); !meshes.empty()) {
    MeshOp mesh = *meshes.begin();
    for (auto [name, size] :
         llvm::zip_equal(mesh.getAxisNames().getAsValueRange<StringAttr>(),
                         mesh.getAxisSizes()))
      axes.emplace_back(name, size);
    for (StringRef device : mesh.getDevices().getAsValueRange<StringAttr>())
      meshDevices.push_back(device.str());
  }
  for (auto entry : module.getOps<func::FuncOp>()) {
    if (!entry.isPublic() || entry.isExternal())
      continue;
    function = entry.getName();
    layerNames = LayerNames(entry);
    for (BlockArgument argument : entry.getArguments()) {
      Value &own = arguments.emplace_back(describe(argument.getType(), entry));
      own.name = getName(argument.getLoc());
      if (!isa<VariableType>(argument.getType()))
        continue;
      own.layer = layerNames.addWeight(own.name);
      size_t layer = addToLayer(*own.layer, &Layer::weightBytes,
                                static_cast<double>(own.bytes));
      layers[layer].variables.push_back(argument.getArgNumber());
    }
    for (Type type : entry.getResultTypes())
      results.push_back(describe(type, entry));

    llvm::StringMap<SmallVector<unsigned>> byAxis;
    for (auto [index, own] : llvm::enumerate(givenAxes))
      for (StringAttr axis : own)
        byAxis[axis].push_back(index);
    Collectives found;
    addCollectives(entry.getBody(), found);
    for (auto &[collective, op] : found) {
      for (StringRef axis : collective.axes) {
        if (!byAxis.contains(axis) || !collective.origin.empty())
          continue;
        unsigned index = findNearest(op, byAxis[axis]);
        const Value &given = arguments[index];
        collective.origin = llvm::formatv(
            "the layout {0} of {1}", given.layout,
            given.name.empty() ? "argument " + std::to_string(index)
                               : given.name);
      }
      addToLayer(layerNames.find(collective.op), &Layer::movedBytes,
                 collective.getTotalBytes());
      collectives.push_back(std::move(collective));
    }
    addStages(entry);
  }
}

/// A loop over microbatches has many layers, and any other is part of one.
void Report::addFlops(Block &block, double runs) {
  for (Operation &op : block) {
    std::optional<pd::Interval> ticks = getTicks(&op);
    if (ticks && op.walk([](MarkOp) {
                     return WalkResult::interrupt();
                   }).wasInterrupted())
      addFlops(op.getRegion(0).front(), static_cast<double>(ticks->size));
    else if (double own = countFlops(&op); own > 0)
      addToLayer(layerNames.find(getName(op.getLoc())), &Layer::flops,
                 runs * own);
  }
}

void Report::addWork(ModuleOp module) {
  ExecutableOp executable = *module.getOps<ExecutableOp>().begin();
  DenseMap<Attribute, double> byProgram;
  for (auto program : module.getOps<func::FuncOp>())
    byProgram[SymbolRefAttr::get(program)] = countFlops(program);
  for (auto [name, program] :
       llvm::zip_equal(executable.getDevices().getAsValueRange<StringAttr>(),
                       executable.getPrograms())) {
    devices.push_back(name.str());
    flops.push_back(byProgram.lookup(program));
  }
  DenseSet<Attribute> counted = {executable.getPrograms()[0]};
  for (const Stage &stage : stages)
    if (!stage.devices.empty())
      counted.insert(executable.getPrograms()[stage.devices.front()]);
  for (auto program : module.getOps<func::FuncOp>())
    if (counted.contains(SymbolRefAttr::get(program)))
      addFlops(program.front(), 1);
  for (Stage &stage : stages)
    for (int64_t device : stage.devices)
      stage.flops = std::max(stage.flops, flops[device]);
}

void Report::addMemory(const pd::pdx::File &file) {
  auto ofPrograms =
      llvm::map_to_vector(file.programs, [](const pd::pdx::Program &program) {
        uint64_t bytes = program.arenaBytes;
        for (const pd::pdx::Preparation &preparation : program.preparations)
          for (const pd::TensorSpec &type : preparation.results)
            bytes += *type.getByteSize();
        return static_cast<int64_t>(bytes);
      });
  for (const pd::pdx::Device &device : file.devices)
    peakBytes.push_back(device.program ? ofPrograms[*device.program] : 0);
  for (const pd::pdx::Parameter &parameter :
       llvm::concat<const pd::pdx::Parameter>(file.arguments, file.results))
    for (const pd::pdx::Component &component : parameter.components)
      if (pd::Result<size_t> bytes = component.type.getByteSize())
        peakBytes[component.device] +=
            static_cast<int64_t>(*bytes) * (parameter.needsBackup() ? 2 : 1);
  for (Stage &stage : stages)
    for (int64_t device : stage.devices)
      stage.peakBytes =
          std::max(stage.peakBytes, peakBytes[device] += stage.inboxBytes);
}

std::string Report::toJson() const {
  using namespace llvm::json;
  auto text = [](const std::string &any) {
    return isUTF8(any) ? any : fixUTF8(any);
  };
  auto list = [](const auto &items, auto convert) {
    return Array(llvm::map_to_vector(items, [&](const auto &item) {
      return llvm::json::Value(convert(item));
    }));
  };
  auto value = [&](const Report::Value &item) {
    return Object{{"type", item.type},
                  {"layout", text(item.layout)},
                  {"name", text(item.name)},
                  {"stage", item.stage}};
  };
  auto span = [](const Stage::Span &item) {
    return Object{{"pass", item.label},
                  {"microbatch", item.microbatch},
                  {"start", item.start},
                  {"end", item.end}};
  };
  auto stage = [&](const Stage &item) {
    return Object{{"devices",
                   list(item.devices,
                        [&](int64_t device) { return text(devices[device]); })},
                  {"layers", list(item.layers, text)},
                  {"flops", item.flops},
                  {"peak_bytes", item.peakBytes},
                  {"idle_share", item.idleShare},
                  {"schedule", list(item.spans, span)}};
  };
  Object report{
      {"function", text(function)},
      {"mesh", list(axes,
                    [&](const auto &axis) {
                      return Object{{"axis", text(axis.first)},
                                    {"size", axis.second}};
                    })},
      {"devices", list(devices, text)},
      {"arguments", list(arguments, value)},
      {"results", list(results, value)},
      {"flops_per_device", list(flops, [](double count) { return count; })},
      {"peak_bytes_per_device", peakBytes},
      {"microbatches", microbatches},
      {"stages", list(stages, stage)},
      {"layers", list(layers,
                      [&](const Layer &item) {
                        return Object{{"name", text(item.name)},
                                      {"flops", item.flops},
                                      {"moved_bytes", item.movedBytes},
                                      {"weight_bytes", item.weightBytes}};
                      })},
      {"collectives", list(collectives, [&](const Collective &item) {
         return Object{{"kind", item.kind},
                       {"axes", list(item.axes, text)},
                       {"bytes", item.bytes},
                       {"runs", item.runs},
                       {"location", text(item.location)},
                       {"cause", text(item.cause)},
                       {"op", text(item.op)},
                       {"origin", text(item.origin)}};
       })}};
  return llvm::formatv("{0:2}\n", llvm::json::Value(std::move(report)));
}
