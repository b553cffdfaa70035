//===- AssignDevices.cpp - Choose a device for each op --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Dialect/Mesh.h"
#include "Placement/Placement.h"
#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::pdev;

//===----------------------------------------------------------------------===//
// Requests
//===----------------------------------------------------------------------===//

/// The request of `op`, or else of the closest op around it.
static StringAttr getInheritedDevice(Operation *op) {
  for (; op; op = op->getParentOp())
    if (StringAttr device = getRequestedDevice(op))
      return device;
  return {};
}

static StringAttr getArgumentDevice(func::FuncOp function, unsigned index) {
  auto name =
      function.getArgAttrOfType<StringAttr>(index, PdevDialect::deviceAttrName);
  return name ? normalizeDevice(name) : name;
}

/// A send is on the device that its receive names, and the other way round.
static LogicalResult placeSendsAndRecvs(func::FuncOp function) {
  llvm::MapVector<uint32_t, std::pair<SmallVector<SendOp>, SmallVector<RecvOp>>>
      channels;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto send = dyn_cast<SendOp>(op))
      channels[send.getChannel()].first.push_back(send);
    else if (auto recv = dyn_cast<RecvOp>(op))
      channels[recv.getChannel()].second.push_back(recv);
    return isa<ReplicateOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  DenseSet<Operation *> paired;
  auto place = [&](auto &ops, auto &others, StringRef other) -> LogicalResult {
    for (auto op : ops) {
      if (!isa<StringAttr>(op.getPeer()))
        return op.emitOpError("needs the name of a device here");
      StringAttr peer = normalizeDevice(cast<StringAttr>(op.getPeer()));
      op.setPeerAttr(peer);
      StringAttr device = getInheritedDevice(op);
      auto matches = llvm::filter_to_vector(others, [&](auto candidate) {
        auto named = dyn_cast<StringAttr>(candidate.getPeer());
        StringAttr there = getInheritedDevice(candidate);
        return named && (!device || normalizeDevice(named) == device) &&
               (!there || there == peer);
      });
      if (matches.empty())
        return op.emitOpError("has no matching ")
               << other << " on " << peer << " and channel " << op.getChannel();
      auto *unpaired = llvm::find_if(
          matches, [&](Operation *end) { return !paired.contains(end); });
      auto match = unpaired == matches.end() ? matches.front() : *unpaired;
      paired.insert(match);
      setRequestedDevice(op,
                         normalizeDevice(cast<StringAttr>(match.getPeer())));
      setRequestedDevice(match, peer);
    }
    return success();
  };
  for (auto &[sends, recvs] : llvm::make_second_range(channels))
    if (failed(place(sends, recvs, "receive")) ||
        failed(place(recvs, sends, "send")))
      return failure();
  return success();
}

/// Chooses the device of a variable, and moves every access to it there.
static void placeVariable(func::FuncOp function, BlockArgument variable) {
  SmallVector<Operation *> accesses(variable.getUsers());
  for (size_t i = 0; i < accesses.size(); ++i)
    if (isa<CastOp>(accesses[i]))
      llvm::append_range(accesses, accesses[i]->getUsers());
  // Use lists run from the last use to the first.
  std::reverse(accesses.begin(), accesses.end());

  SmallVector<Operation *> candidates = accesses;
  for (Operation *access : accesses) {
    llvm::append_range(candidates, access->getUsers());
    if (auto assign = dyn_cast<AssignVariableOp>(access))
      candidates.push_back(assign.getValue().getDefiningOp());
  }
  StringAttr device = getArgumentDevice(function, variable.getArgNumber());
  for (Operation *candidate : candidates)
    if (!device)
      device = getInheritedDevice(candidate);
  if (!device)
    device = getFirstDevice(function);

  function.setArgAttr(variable.getArgNumber(), PdevDialect::deviceAttrName,
                      device);
  for (Operation *access : accesses)
    setRequestedDevice(access, device);
}

/// Puts every request, in one spelling, on the op that it applies to.
static LogicalResult collectRequests(func::FuncOp function) {
  dissolveLaunches(function);
  WalkResult walk = function.walk<WalkOrder::PreOrder>([](Operation *op) {
    if (isa<ReplicateOp>(op))
      return WalkResult::skip();
    if (isa<GroupedOpInterface>(op)) {
      op->emitOpError("runs on no mesh; put it in 'pdev.replicate', or "
                      "replicate the function");
      return WalkResult::interrupt();
    }
    if (auto copy = dyn_cast<CopyOp>(op))
      setRequestedDevice(op, copy.getDeviceAttr());
    if (op->hasTrait<OpTrait::ConstantLike>() || isMeshLevel(op))
      op->removeAttr(PdevDialect::deviceAttrName);
    if (StringAttr device = getRequestedDevice(op))
      setRequestedDevice(op, normalizeDevice(device));
    else if (op->hasAttr(PdevDialect::deviceAttrName) ||
             isa<FromLocalOp, ToLocalOp>(op))
      return WalkResult(
          op->emitOpError("must be replicated before it is placed"));
    return WalkResult::advance();
  });
  if (walk.wasInterrupted() || failed(placeSendsAndRecvs(function)))
    return failure();
  for (BlockArgument argument : function.getArguments())
    if (isa<VariableType>(argument.getType()) &&
        !getParallelType(argument.getType()))
      placeVariable(function, argument);
  return success();
}

//===----------------------------------------------------------------------===//
// Propagation
//===----------------------------------------------------------------------===//

namespace {
class DeviceAssigner {
public:
  FailureOr<Placement> run(func::FuncOp function);

private:
  LogicalResult addBlock(Block &block);
  LogicalResult addOp(Operation *op);
  void addNode(PlacementNode node);
  bool followOperands();
  bool followUsers();

  Placement placement;
  DenseMap<Value, size_t> nodeOfValue;
  SmallVector<std::pair<Operation *, size_t>> nodeOfOp;
};
} // namespace

void DeviceAssigner::addNode(PlacementNode node) {
  for (Value value : node.values)
    nodeOfValue[value] = placement.nodes.size();
  placement.nodes.push_back(std::move(node));
}

LogicalResult DeviceAssigner::addOp(Operation *op) {
  if (isa<PackOp, UnpackOp>(op)) {
    auto pack = dyn_cast<PackOp>(op);
    Value parallel = pack ? pack.getResult() : op->getOperand(0);
    MeshOp mesh = getMesh(op, getParallelType(parallel.getType()).getMesh());
    for (int64_t position : llvm::seq(mesh.getSize())) {
      StringAttr device = normalizeDevice(mesh.getDevice(position));
      if (pack)
        addNode({{}, {&op->getOpOperand(position)}, device});
      else
        addNode({{op->getResult(position)}, {}, device});
    }
    return success();
  }
  if (isMeshLevel(op) && !canSpanDevices(op))
    return success();
  if (op->getNumResults() == 1 && isCheapToRecompute(op->getResult(0))) {
    op->removeAttr(PdevDialect::deviceAttrName);
    return success();
  }

  llvm::SmallSetVector<StringAttr, 2> devices;
  bool usesMesh = false;
  op->walk<WalkOrder::PreOrder>([&](Operation *nested) {
    usesMesh |= isMeshLevel(nested);
    if (StringAttr device = getRequestedDevice(nested))
      devices.insert(device);
  });
  if (!usesMesh && devices.size() <= 1) {
    nodeOfOp.emplace_back(op, placement.nodes.size());
    addNode({op->getResults(), getInputs(op),
             devices.empty() ? StringAttr() : devices.front()});
    return success();
  }

  if (!canSpanDevices(op))
    return op->emitOpError("has ops for several devices in its regions, which "
                           "only scf.for, scf.while, scf.if and "
                           "scf.index_switch may have");
  for (CarriedValue &carried : getCarriedValues(op))
    if (!getParallelType(carried.values.front().getType()))
      addNode({carried.values, carried.sources});
  StringAttr outer = getRequestedDevice(op);
  op->removeAttr(PdevDialect::deviceAttrName);
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      for (Operation &nested : block.without_terminator())
        if (outer && !getRequestedDevice(&nested) && !isMeshLevel(&nested))
          setRequestedDevice(&nested, outer);
      if (failed(addBlock(block)))
        return failure();
    }
  }
  return success();
}

LogicalResult DeviceAssigner::addBlock(Block &block) {
  placement.blocks.push_back(&block);
  for (Operation &op : block.without_terminator())
    if (failed(addOp(&op)))
      return failure();
  return success();
}

/// An estimate that only has to rank the operands of one op.
static double estimateBits(Type type) {
  constexpr double typicalDynamicSize = 64;
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return 1;
  Type element = tensor.getElementType();
  double bits = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
  for (int64_t size : tensor.getShape())
    bits *= ShapedType::isDynamic(size) ? typicalDynamicSize : size;
  return bits;
}

bool DeviceAssigner::followOperands() {
  bool changed = false;
  for (PlacementNode &node : placement.nodes) {
    if (node.device)
      continue;
    llvm::SmallMapVector<StringAttr, double, 2> bits;
    llvm::SmallDenseSet<Value> seen;
    for (OpOperand *source : node.sources) {
      auto producer = nodeOfValue.find(source->get());
      if (producer == nodeOfValue.end() || !seen.insert(source->get()).second)
        continue;
      if (StringAttr device = placement.nodes[producer->second].device)
        bits[device] += estimateBits(source->get().getType());
    }
    if (bits.empty())
      continue;
    node.device = llvm::max_element(bits, llvm::less_second())->first;
    changed = true;
  }
  return changed;
}

bool DeviceAssigner::followUsers() {
  // Going backwards, an earlier user overrides a later one.
  DenseSet<size_t> pulled;
  for (PlacementNode &node : llvm::reverse(placement.nodes)) {
    if (!node.device)
      continue;
    for (OpOperand *source : node.sources) {
      auto producer = nodeOfValue.find(source->get());
      if (producer == nodeOfValue.end())
        continue;
      StringAttr &device = placement.nodes[producer->second].device;
      if (!device || pulled.contains(producer->second)) {
        device = node.device;
        pulled.insert(producer->second);
      }
    }
  }
  return !pulled.empty();
}

FailureOr<Placement> DeviceAssigner::run(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments())
    if (!getParallelType(argument.getType()))
      addNode({{argument},
               {},
               getArgumentDevice(function, argument.getArgNumber())});
  if (failed(addBlock(function.front())))
    return failure();
  for (OpOperand &result : function.front().back().getOpOperands()) {
    if (getParallelType(result.get().getType()))
      continue;
    auto name = function.getResultAttrOfType<StringAttr>(
        result.getOperandNumber(), PdevDialect::deviceAttrName);
    addNode({{}, {&result}, name ? normalizeDevice(name) : name});
  }

  while (followOperands() || followUsers())
    ;
  StringAttr first = getFirstDevice(function);
  for (PlacementNode &node : placement.nodes)
    if (!node.device)
      node.device = first;

  for (auto [op, node] : nodeOfOp) {
    op->walk([](Operation *nested) {
      nested->removeAttr(PdevDialect::deviceAttrName);
    });
    setRequestedDevice(op, placement.nodes[node].device);
  }
  for (BlockArgument argument : function.getArguments())
    if (auto node = nodeOfValue.find(argument); node != nodeOfValue.end())
      function.setArgAttr(argument.getArgNumber(), PdevDialect::deviceAttrName,
                          placement.nodes[node->second].device);
  return std::move(placement);
}

FailureOr<Placement> pdev::assignDevices(func::FuncOp function) {
  if (failed(collectRequests(function)))
    return failure();
  return DeviceAssigner().run(function);
}
