//===- Graph.cpp - What ties the layouts of a function together -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sharding/Graph.h"

#include "ParallelDevice/Transforms/Costs.h"
#include "Utils/ControlFlow.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::sharding;

MeshOp sharding::getPartitionMesh(func::FuncOp function) {
  auto name =
      function->getAttrOfType<FlatSymbolRefAttr>(PdevDialect::meshAttrName);
  return name && function.getBody().hasOneBlock() ? getMesh(function, name)
                                                  : nullptr;
}

SmallVector<func::FuncOp> sharding::getPartitionedFunctions(Operation *module) {
  return llvm::filter_to_vector(cast<ModuleOp>(module).getOps<func::FuncOp>(),
                                getPartitionMesh);
}

Graph::Graph(func::FuncOp function) : grid(getPartitionMesh(function)) {
  for (BlockArgument argument : function.getArguments()) {
    addSlot(argument);
    if (hasLayout(argument.getType()) &&
        function.getArgAttr(argument.getArgNumber(),
                            PdevDialect::layoutAttrName))
      slots.back().closedDims = ~uint64_t{0};
  }
  numArgumentSlots = slots.size();
  addBlock(function.front(), 1);
}

Layouts Graph::readLayouts() const {
  Layouts layouts;
  layouts.reserve(slots.size());
  for (const Slot &slot : slots)
    layouts.push_back(grid.getLayout(slot.value));
  return layouts;
}

void Graph::addSlot(ArrayRef<Value> values) {
  if (!hasLayout(values.front().getType()))
    return;
  for (Value value : values)
    slotOf[value] = slots.size();
  slots.push_back({values.front()});
}

void Graph::addNode(Node::Kind kind, Operation *op, FactorRule rule,
                    double runs) {
  if (rule.getOperands().empty() &&
      (kind != Node::Compute || rule.tensors.empty()))
    return;
  Node node{kind, op, std::move(rule), {}, runs};
  for (const TensorRule &tensor : node.rule.tensors) {
    Slot &slot = slots[node.slots.emplace_back(getSlot(tensor.value))];
    slot.nodes.push_back(nodes.size());
    // An op that has no rule cannot get a gathered copy of a variable.
    if (kind == Node::Compute && isa<VariableType>(tensor.value.getType()))
      slot.closedDims = ~uint64_t{0};
  }
  if (kind == Node::Compute && op->getNumResults() == 1 &&
      node.rule.getResults().size() == 1 && op->hasOneUse())
    slots[node.slots.back()].isFree =
        llvm::all_of(ArrayRef(node.slots).drop_back(),
                     [&](unsigned slot) { return slots[slot].isFree; }) &&
        llvm::none_of(node.rule.factors, [](const Factor &factor) {
          return factor.isReduced || factor.communicates;
        });
  nodes.push_back(std::move(node));
}

void Graph::addControlFlow(Operation *op, double runs) {
  for (const CarriedValue &carried : getCarriedValues(op)) {
    addSlot(carried.values);
    for (OpOperand *source : carried.sources)
      targets[source] = carried.values.front();
  }
  for (OpOperand &use : op->getOpOperands())
    addNode(Node::Sink, op, FactorRule::getIdentity(use, targets.lookup(&use)),
            runs);
  constexpr int64_t usualTripCount = 10;
  if (isa<LoopLikeOpInterface>(op))
    runs *= static_cast<double>(getTripCount(op).value_or(usualTripCount));
  for (Region &region : op->getRegions())
    for (Block &block : region)
      addBlock(block, runs);
}

Layout Node::getNeeded(Layout target) const {
  if (kind == Return) {
    target.setPartial(0, {});
    return cut.value_or(target);
  }
  if (!cut)
    return target;
  target.setPartial(isa<ManualOp>(op) ? cut->partial : 0, cut->reduction);
  for (auto [split, manual] : llvm::zip_equal(target.dims, cut->dims))
    if (!manual.isWhole())
      split = isa<ManualOp>(op) ? manual : Split();
  return target;
}

/// The other axes pass the border along the dimensions that it does not cut.
void Graph::addBorder(OpOperand &use, Value target, ManualOp op,
                      Attribute layout, double runs) {
  Layout cut = grid.read(cast<LayoutAttr>(layout), target.getType());
  FactorRule rule = FactorRule::getIdentity(use, target);
  addSlot(target);
  for (Attribute name : op.getAxes())
    if (std::optional<Axis> axis = grid.find(name))
      slots.back().manualAxes |= toSet(*axis);
  for (auto [dim, split] : llvm::enumerate(cut.dims)) {
    if (split.isWhole())
      continue;
    slots.back().closedDims |= uint64_t{1} << (dim % 64);
    for (TensorRule &tensor : rule.tensors)
      tensor.dims[dim] = {};
  }
  addNode(Node::Sink, use.getOwner(), std::move(rule), runs);
  nodes.back().cut = cut;
}

void Graph::addManual(ManualOp op, double runs) {
  Block &body = *op.getBody();
  for (auto [use, argument, layout] : llvm::zip_equal(
           op->getOpOperands(), body.getArguments(), op.getInputLayouts()))
    addBorder(use, argument, op, layout, runs);
  addBlock(body, runs);
  for (auto [use, result, layout] : llvm::zip_equal(
           body.back().getOpOperands(), op.getResults(), op.getResultLayouts()))
    addBorder(use, result, op, layout, runs);
}

void Graph::addReturn(func::ReturnOp op) {
  for (OpOperand &use : op->getOpOperands()) {
    addNode(Node::Return, op, FactorRule::getIdentity(use, {}), 1);
    if (auto declared = op.getParentOp().getResultAttrOfType<LayoutAttr>(
            use.getOperandNumber(), PdevDialect::layoutAttrName);
        declared && hasLayout(use.get().getType()))
      nodes.back().cut = grid.read(declared, use.get().getType());
  }
}

void Graph::addBlock(Block &block, double runs) {
  for (Operation &op : block) {
    if (canSpanDevices(&op) || isa<StageOp>(op)) {
      addControlFlow(&op, runs);
    } else if (auto manual = dyn_cast<ManualOp>(op)) {
      addManual(manual, runs);
    } else if (isa<YieldOp>(op) && isa<ManualOp>(op.getParentOp())) {
      return;
    } else if (auto end = dyn_cast<func::ReturnOp>(op)) {
      addReturn(end);
    } else if (&op == &block.back()) {
      for (OpOperand &use : op.getOpOperands())
        addNode(Node::Sink, &op,
                FactorRule::getIdentity(use, targets.lookup(&use)), runs);
    } else if (auto read = dyn_cast<ReadVariableOp>(op)) {
      unsigned variable = getSlot(read.getVariable());
      slotOf[read] = variable;
    } else if (auto assign = dyn_cast<AssignVariableOp>(op)) {
      addNode(Node::Sink, &op,
              FactorRule::getIdentity(assign.getValueMutable(),
                                      assign.getVariable()),
              runs);
    } else if (auto constraint = dyn_cast<ConstrainOp>(op)) {
      addSlot(constraint.getResult());
      slots.back().closedDims = ~uint64_t{0};
      for (int64_t dim : constraint.getOpen())
        slots.back().closedDims &= ~(uint64_t{1} << (dim % 64));
      addNode(Node::Sink, &op,
              FactorRule::getIdentity(constraint.getInputMutable(), constraint),
              runs);
    } else {
      for (Value result : op.getResults())
        addSlot(result);
      addNode(Node::Compute, &op, FactorRule::get(&op), runs);
    }
  }
}
