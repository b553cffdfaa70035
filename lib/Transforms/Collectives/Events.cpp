//===- Events.cpp - The collectives of a body, in order -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/Events.h"

#include "Collectives/Variance.h"
#include "Utils/ControlFlow.h"
#include "Utils/Devices.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::pdev;

bool pdev::isCollective(Operation *op) {
  return isa<GroupedOpInterface, KeyedOpInterface>(op) &&
         !isa<DeviceIdOp>(op) && !op->hasAttr(PdevDialect::causeAttrName);
}

SmallVector<Operation *> pdev::findCollectives(Operation *root) {
  SmallVector<Operation *> found;
  llvm::SetVector<Operation *> roots;
  roots.insert(root);
  for (size_t i = 0; i < roots.size(); ++i) {
    roots[i]->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isCollective(op))
        found.push_back(op);
      if (auto call = dyn_cast<func::CallOp>(op); call && findCallee(call))
        roots.insert(findCallee(call));
    });
  }
  return found;
}

static llvm::hash_code hashAlone(Operation *op) {
  return OperationEquivalence::computeHash(
      op, OperationEquivalence::ignoreHashValue,
      OperationEquivalence::ignoreHashValue,
      OperationEquivalence::IgnoreLocations);
}

/// Equal for two collectives that meet.
static llvm::hash_code hashMeeting(Operation *op, MeshOp mesh) {
  if (auto grouped = dyn_cast<GroupedOpInterface>(op)) {
    NamedAttrList properties(
        cast<DictionaryAttr>(op->getPropertiesAsAttribute()
                                 ? op->getPropertiesAsAttribute()
                                 : DictionaryAttr::get(op->getContext())));
    properties.erase("axes");
    properties.set("groups", getGroups(mesh, grouped.getAxesAttr(),
                                       grouped.getGroupsAttr()));
    return llvm::hash_combine(op->getName(),
                              properties.getDictionary(op->getContext()));
  }
  Attribute keys[3];
  for (auto [key, value] :
       llvm::zip_equal(keys, op->getOperands().take_back(3)))
    matchPattern(value, m_Constant(&key));
  StringRef name = isa<KeyedBroadcastRecvOp>(op)
                       ? KeyedBroadcastSendOp::getOperationName()
                       : op->getName().getStringRef();
  return llvm::hash_combine(name, op->getPropertiesAsAttribute(), keys[0],
                            keys[1], keys[2]);
}

/// Equal for two values that different bodies compute in the same way from what
/// they share.
static llvm::hash_code hashComputation(ValueRange roots) {
  llvm::SetVector<Value> values(roots.begin(), roots.end());
  llvm::hash_code hash(0);
  DenseMap<Value, size_t> numbers;
  auto use = [&](Value value) {
    values.insert(value);
    hash = llvm::hash_combine(
        hash, numbers.try_emplace(value, numbers.size()).first->second);
  };
  for (size_t next = 0; next < values.size();) {
    Value value = values[next++];
    auto argument = dyn_cast<BlockArgument>(value);
    Operation *op =
        argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
    hash =
        llvm::hash_combine(hash, op->getName(), value.getType(),
                           argument ? argument.getArgNumber()
                                    : cast<OpResult>(value).getResultNumber());
    if (isa<VariableType>(value.getType()))
      for (Operation *user : value.getUsers())
        if (auto assign = dyn_cast<AssignVariableOp>(user))
          use(assign.getValue());
    if (canSpanDevices(op)) {
      for (OpOperand *control : getControlOperands(op))
        use(control->get());
      for (const CarriedValue &carried : getCarriedValues(op))
        if (llvm::is_contained(carried.values, value))
          for (OpOperand *source : carried.sources)
            use(source->get());
    } else if (isCollective(op)) {
      hash = llvm::hash_combine(
          hash,
          llvm::count_if(
              llvm::make_range(op->getBlock()->begin(), op->getIterator()),
              [](Operation &before) { return isCollective(&before); }));
    } else if (!argument) {
      op->walk([&](Operation *nested) {
        hash = llvm::hash_combine(hash, hashAlone(nested));
        for (Value operand : nested->getOperands())
          hash = llvm::hash_combine(
              hash, numbers.try_emplace(operand, numbers.size()).first->second);
      });
      for (OpOperand *input : getInputs(op))
        use(input->get());
    }
  }
  return hash;
}

static void addEvents(Region &body, MeshOp mesh, Events &events) {
  for (Operation &op : body.getOps()) {
    if (isCollective(&op)) {
      events.push_back({&op, hashMeeting(&op, mesh)});
    } else if ((op.getNumRegions() > 0 || isa<func::CallOp>(op)) &&
               !findCollectives(&op).empty()) {
      SmallVector<Value> controls =
          canSpanDevices(&op)
              ? llvm::map_to_vector(getControlOperands(&op),
                                    [](OpOperand *use) { return use->get(); })
              : SmallVector<Value>(op.getOperands());
      events.push_back(
          {&op, llvm::hash_combine(op.getName(), op.getPropertiesAsAttribute(),
                                   hashComputation(controls))});
      for (Region &nested : op.getRegions()) {
        addEvents(nested, mesh, events);
        events.push_back({&op, llvm::hash_code(0)});
      }
    }
  }
}

Events pdev::getEvents(Region &body, MeshOp mesh) {
  Events events;
  addEvents(body, mesh, events);
  return events;
}

bool pdev::canTypesAgree(Operation *x, Operation *y) {
  // The results of these have the same shape everywhere, and the inputs of the
  // others do, but where they are joined.
  bool byResult = isa<AllGatherOp, BroadcastFromOp, KeyedAllGatherOp,
                      KeyedBroadcastRecvOp, KeyedBroadcastSendOp>(x);
  auto getType = [&](Operation *op) {
    Value value = byResult ? op->getResult(0) : op->getOperand(0);
    while (auto loosened = value.getDefiningOp<tensor::CastOp>())
      value = loosened.getSource();
    return cast<ShapedType>(value.getType());
  };
  return getType(x).getElementType() == getType(y).getElementType() &&
         (isa<AllToAllOp, FetchOp, KeyedAllToAllOp, PermuteOp>(x) ||
          succeeded(verifyCompatibleShape(getType(x), getType(y))));
}
