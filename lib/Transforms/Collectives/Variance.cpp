//===- Variance.cpp - Which devices agree on a value ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/Variance.h"

#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::pdev;

func::FuncOp pdev::findCallee(func::CallOp call) {
  auto callee = call->getParentOfType<ModuleOp>().lookupSymbol<func::FuncOp>(
      call.getCalleeAttr());
  return callee && callee.getBody().hasOneBlock() ? callee : nullptr;
}

unsigned VarianceAnalysis::intern(const Partition &partition) {
  DenseMap<int64_t, int64_t> classes;
  Partition normal;
  for (int64_t label : partition)
    normal.push_back(classes.try_emplace(label, classes.size()).first->second);
  auto [number, isNew] = numbers.try_emplace(normal, partitions.size());
  if (isNew)
    partitions.push_back(normal);
  return number->second;
}

Variance VarianceAnalysis::join(Variance x, Variance y) {
  if (x.partition == 0 || y.partition == 0 || x.partition == y.partition)
    return x.partition == 0 ? y : x;
  auto [joined, isNew] = joins.try_emplace({x.partition, y.partition});
  if (isNew) {
    Partition pairs = partitions[x.partition];
    for (auto [label, other] : llvm::zip_equal(pairs, partitions[y.partition]))
      label = label * mesh.getSize() + other;
    joined->second = intern(pairs);
  }
  return {joined->second, joined->second == x.partition ? x.origin : y.origin};
}

void VarianceAnalysis::raise(Value value, Variance variance) {
  Variance old = get(value), joined = join(old, variance);
  if (joined.partition == old.partition)
    return;
  known[value] = joined;
  changed = true;
}

/// A keyed collective may meet any device.
DenseIntElementsAttr VarianceAnalysis::getGroups(Operation *collective) {
  auto grouped = dyn_cast<GroupedOpInterface>(collective);
  return pdev::getGroups(mesh, grouped ? grouped.getAxesAttr() : nullptr,
                         grouped ? grouped.getGroupsAttr() : nullptr);
}

unsigned VarianceAnalysis::partitionByRank(DenseIntElementsAttr groups) {
  Partition ranks(mesh.getSize());
  for (auto [place, position] : llvm::enumerate(groups.getValues<int64_t>()))
    ranks[position] =
        static_cast<int64_t>(place) % groups.getType().getDimSize(1);
  return intern(ranks);
}

unsigned VarianceAnalysis::partitionByGroup(DenseIntElementsAttr groups,
                                            unsigned members) {
  auto positions = llvm::to_vector(groups.getValues<int64_t>());
  int64_t size = groups.getType().getDimSize(1);
  std::map<SmallVector<int64_t>, int64_t> kinds;
  Partition result(positions.size());
  for (ArrayRef<int64_t> rest = positions; !rest.empty();
       rest = rest.drop_front(size)) {
    auto held =
        llvm::map_to_vector(rest.take_front(size), [&](int64_t position) {
          return partitions[members][position];
        });
    int64_t kind = kinds.try_emplace(held, kinds.size()).first->second;
    for (int64_t position : rest.take_front(size))
      result[position] = kind;
  }
  return intern(result);
}

bool VarianceAnalysis::isUniformIn(Variance variance, Operation *collective) {
  if (variance.partition == 0)
    return true;
  DenseIntElementsAttr groups = getGroups(collective);
  auto positions = llvm::to_vector(groups.getValues<int64_t>());
  size_t size = groups.getType().getDimSize(1);
  const Partition &classes = partitions[variance.partition];
  return llvm::all_of(llvm::seq(positions.size()), [&](size_t place) {
    return classes[positions[place]] ==
           classes[positions[place - place % size]];
  });
}

void VarianceAnalysis::visitCall(func::CallOp call, Variance control) {
  func::FuncOp callee = findCallee(call);
  for (auto [argument, operand] :
       llvm::zip_equal(callee.getArguments(), call.getOperands()))
    raise(argument, get(operand));
  if (activeCalls.insert(call).second) {
    visit(callee.getBody(), control);
    activeCalls.erase(call);
  }
  for (auto [argument, operand] :
       llvm::zip_equal(callee.getArguments(), call.getOperands()))
    if (isa<VariableType>(operand.getType()))
      raise(operand, get(argument));
  for (auto [result, returned] :
       llvm::zip(call.getResults(), callee.front().back().getOperands()))
    raise(result, get(returned));
}

void VarianceAnalysis::visit(Operation *op, Variance control) {
  if (canSpanDevices(op)) {
    Variance selector;
    for (OpOperand *use : getControlOperands(op))
      selector = join(selector, get(use->get()));
    if (auto loop = dyn_cast<LoopLikeOpInterface>(op);
        loop && loop.getSingleInductionVar())
      raise(*loop.getSingleInductionVar(), selector);
    for (Region &region : op->getRegions())
      visit(region, join(control, selector));
    for (const CarriedValue &carried : getCarriedValues(op))
      for (Value value : carried.values)
        for (OpOperand *source : carried.sources)
          raise(value, join(get(source->get()), selector));
    return;
  }
  if (auto call = dyn_cast<func::CallOp>(op); call && findCallee(call))
    return visitCall(call, control);

  Variance variance;
  for (OpOperand *use : getInputs(op))
    variance = join(variance, get(use->get()));
  if (auto assign = dyn_cast<AssignVariableOp>(op))
    return raise(assign.getVariable(), join(variance, control));
  if (op->getNumResults() == 0)
    return;
  auto byRank = [&] {
    return Variance{partitionByRank(getGroups(op)), op->getResult(0)};
  };
  auto keyed = dyn_cast<KeyedOpInterface>(op);
  bool joinsAll =
      keyed && getConstantIntValue(keyed.getGroupSize()) == mesh.getSize();
  if (isa<AllGatherOp, AllReduceOp, BroadcastFromOp>(op) ||
      (joinsAll && !isa<KeyedAllToAllOp, KeyedReduceScatterOp>(op))) {
    variance.partition = partitionByGroup(getGroups(op), variance.partition);
  } else if (isa<GroupedOpInterface>(op)) {
    variance.partition = partitionByGroup(getGroups(op), variance.partition);
    variance = join(byRank(), isa<FetchOp>(op)
                                  ? Variance{everyDevice, op->getResult(0)}
                                  : variance);
  } else if (op->walk([](Operation *nested) {
                 bool isOwn = isa<GroupedOpInterface, KeyedOpInterface, SeedOp,
                                  CallOpInterface>(nested) ||
                              !nested->isRegistered();
                 return isOwn ? WalkResult::interrupt() : WalkResult::advance();
               }).wasInterrupted()) {
    variance = {everyDevice, op->getResult(0)};
  }
  for (Value result : op->getResults())
    raise(result, variance);
}

void VarianceAnalysis::visit(Region &region, Variance control) {
  for (Operation &op : region.getOps())
    visit(&op, control);
}

void VarianceAnalysis::addArgument(BlockArgument argument,
                                   ParallelTensorType type) {
  auto axes = llvm::to_vector_of<Attribute>(getNamedAxes(type));
  unsigned &partition = byAxes[ArrayAttr::get(type.getContext(), axes)];
  if (!partition && !axes.empty())
    partition = partitionByRank(pdev::getGroups(
        mesh, ArrayAttr::get(type.getContext(), axes), nullptr));
  raise(argument, {partition, argument});
}

VarianceAnalysis::VarianceAnalysis(ReplicateOp region)
    : mesh(getMesh(region, region.getMeshAttr())) {
  intern(Partition(mesh.getSize()));
  everyDevice = partitionByRank(pdev::getGroups(mesh, nullptr, nullptr));
  for (Region &body : region.getBodies())
    for (auto [argument, type] :
         llvm::zip_equal(body.getArguments(), region.getOperandTypes()))
      addArgument(argument, getParallelType(type));
  do {
    changed = false;
    for (Region &body : region.getBodies())
      visit(body, {});
  } while (changed);
}
