//===- Devices.cpp - Device requests on ops -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Utils/Devices.h"

#include "ParallelDevice/Dialect/Mesh.h"
#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::pdev;

StringAttr pdev::normalizeDevice(StringAttr name) {
  return StringAttr::get(name.getContext(),
                         parseDeviceName(name).completed().shortStr());
}

StringAttr pdev::getFirstDevice(Operation *op) {
  auto devices = op->getParentOfType<ModuleOp>()->getAttrOfType<ArrayAttr>(
      PdevDialect::devicesAttrName);
  return normalizeDevice(devices ? cast<StringAttr>(devices[0])
                                 : StringAttr::get(op->getContext()));
}

StringAttr pdev::getRequestedDevice(Operation *op) {
  return op->getAttrOfType<StringAttr>(PdevDialect::deviceAttrName);
}

void pdev::setRequestedDevice(Operation *op, StringAttr device) {
  op->setAttr(PdevDialect::deviceAttrName, device);
}

bool pdev::isMeshLevel(Operation *op) {
  return isa<ReplicateOp>(op) ||
         llvm::any_of(op->getOperandTypes(), getParallelType) ||
         llvm::any_of(op->getResultTypes(), getParallelType);
}

bool pdev::isCheapToRecompute(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return false;
  return op->hasTrait<OpTrait::ConstantLike>() ||
         (isa<tensor::EmptyOp, tensor::SplatOp, linalg::FillOp>(op) &&
          llvm::all_of(op->getOperands(), isCheapToRecompute));
}

Value pdev::recompute(OpBuilder &builder, Value value) {
  Operation *op = value.getDefiningOp();
  IRMapping mapping;
  for (Value operand : op->getOperands())
    mapping.map(operand, recompute(builder, operand));
  Operation *clone = op->clone(mapping);
  clone->removeAttr(PdevDialect::deviceAttrName);
  return builder.insert(clone)->getResult(0);
}

void pdev::eraseUnusedCheapOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() == 1 && op->use_empty() &&
        isCheapToRecompute(op->getResult(0)))
      op->erase();
  });
}

SmallVector<OpOperand *> pdev::getInputs(Operation *op) {
  auto inputs = llvm::to_vector(llvm::make_pointer_range(op->getOpOperands()));
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *use) { inputs.push_back(use); });
  return inputs;
}

void pdev::dissolveLaunches(Operation *root) {
  root->walk([](LaunchOp launch) {
    Block *body = launch.getBody();
    for (Operation &op :
         llvm::make_early_inc_range(body->without_terminator())) {
      if (!op.hasAttr(PdevDialect::deviceAttrName))
        setRequestedDevice(&op, launch.getDeviceAttr());
      op.moveBefore(launch);
    }
    launch.replaceAllUsesWith(body->getTerminator()->getOperands());
    launch.erase();
  });
}

std::optional<Location> pdev::dropPlacement(Operation *root) {
  dissolveLaunches(root);
  std::optional<Location> request;
  root->walk([&](Operation *op) {
    if ((op->removeAttr(PdevDialect::deviceAttrName) || isa<CopyOp>(op)) &&
        !request)
      request = op->getLoc();
    if (auto copy = dyn_cast<CopyOp>(op)) {
      copy.replaceAllUsesWith(copy.getInput());
      copy.erase();
    }
  });
  return request;
}

FailureOr<Value> pdev::createTransfer(OpBuilder &sender, OpBuilder &receiver,
                                      Value value, Attribute from, Attribute to,
                                      uint32_t channel) {
  Location loc = value.getLoc();
  Value tensor = wrapScalar(sender, loc, value);
  if (!isa<RankedTensorType>(tensor.getType()))
    return emitError(loc, "a value of type ")
           << value.getType() << " cannot be copied to another device";
  SendOp::create(sender, loc, tensor, to, channel);
  Value received =
      RecvOp::create(receiver, loc, tensor.getType(), from, channel);
  return unwrapScalar(receiver, loc, value.getType(), received);
}

uint32_t pdev::getFreeChannel(Operation *root) {
  uint32_t channel = 0;
  root->walk(
      [&](SendOp op) { channel = std::max(channel, op.getChannel() + 1); });
  return channel;
}

void pdev::eraseUnusedMeshes(ModuleOp module, llvm::SetVector<MeshOp> meshes) {
  auto keep = [&](FlatSymbolRefAttr name) {
    meshes.remove_if([&](MeshOp used) { return used.getRef() == name; });
  };
  if (!meshes.empty())
    module.walk([&](Operation *op) {
      op->getAttrDictionary().walk(keep);
      for (Type type : op->getResultTypes())
        type.walk(keep);
    });
  for (MeshOp unused : meshes)
    unused.erase();
}
