//===- InsertCopies.cpp - Bring values to their users ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Placement/Placement.h"
#include "Utils/Devices.h"

using namespace mlir;
using namespace mlir::pdev;

namespace {
/// Puts the ops that a builder creates on one device.
struct OnDevice : OpBuilder::Listener {
  explicit OnDevice(StringAttr device) : device(device) {}

  void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
    setRequestedDevice(op, device);
  }

  StringAttr device;
};
} // namespace

/// An explicit copy has told its users where to run, and has no other effect:
/// each user gets the value straight from where it was computed.
static Value skipCopies(Value value) {
  while (auto copy = value.getDefiningOp<CopyOp>())
    value = copy.getInput();
  return value;
}

/// Moves the ops that produce a copy down to its first user, so that the
/// receiver does not wait before it has to.
static void sinkToFirstUser(Operation *op) {
  Operation *first = nullptr;
  for (Operation *user : op->getUsers()) {
    Operation *ancestor = op->getBlock()->findAncestorOpInBlock(*user);
    if (!first || ancestor->isBeforeInBlock(first))
      first = ancestor;
  }
  op->moveBefore(first);
  for (Value operand : op->getOperands())
    sinkToFirstUser(operand.getDefiningOp());
}

FailureOr<unsigned> pdev::insertCopies(func::FuncOp function,
                                       const Placement &placement) {
  DenseMap<Value, StringAttr> homes;
  for (const PlacementNode &node : placement.nodes)
    for (Value value : node.values)
      homes[value] = node.device;

  uint32_t firstChannel = getFreeChannel(function), channel = firstChannel;
  llvm::MapVector<std::pair<Value, StringAttr>, Value> copies;
  for (const PlacementNode &node : placement.nodes) {
    for (OpOperand *source : node.sources) {
      if (isa<CopyOp>(source->getOwner()))
        continue;
      Value value = skipCopies(source->get());
      source->set(value);
      // An induction variable has no home: every device has it.
      StringAttr home = homes.lookup(value);
      bool isCheap = !home && isCheapToRecompute(value);
      if (!isCheap && (!home || home == node.device))
        continue;

      // Next to the definition, one copy serves all uses, in loops too.
      Value &copy = copies[{value, node.device}];
      if (!copy) {
        OnDevice here(node.device), there(home);
        OpBuilder receiver(function.getContext(), &here);
        receiver.setInsertionPointAfterValue(value);
        OpBuilder sender = receiver;
        sender.setListener(&there);
        FailureOr<Value> result =
            isCheap ? recompute(receiver, value)
                    : createTransfer(sender, receiver, value, home, node.device,
                                     channel++);
        if (failed(result))
          return failure();
        copy = *result;
      }
      source->set(copy);
    }
  }
  for (Value copy : llvm::make_second_range(copies))
    sinkToFirstUser(copy.getDefiningOp());

  function.walk([](CopyOp copy) {
    copy.replaceAllUsesWith(copy.getInput());
    copy.erase();
  });
  eraseUnusedCheapOps(function);
  return channel - firstChannel;
}
