//===- BatchOrder.cpp - Batches whose order is unseen ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BatchOrder.h"

#include "Dialects.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::pdev;

namespace {
/// The values of an op that hold the batch. It gives the same for any order
/// that they share.
struct Batched {
  SmallVector<unsigned, 2> operands;
  bool result;
};
} // namespace

static bool keepsFirstDim(Operation *op) {
  auto from = dyn_cast<RankedTensorType>(op->getOperand(0).getType()),
       to = dyn_cast<RankedTensorType>(op->getResult(0).getType());
  return from && to && from.getRank() > 0 && to.getRank() > 0 &&
         !from.isDynamicDim(0) && from.getDimSize(0) == to.getDimSize(0);
}

static std::optional<Batched> getBatched(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (!name.consume_front("tf.") || op->getNumOperands() == 0 ||
      op->getNumResults() != 1)
    return std::nullopt;
  if (llvm::is_contained({"ExpandDims", "Reshape", "Squeeze"}, name))
    return keepsFirstDim(op) ? std::optional(Batched{{0}, true}) : std::nullopt;
  std::optional<Batched> batched =
      llvm::StringSwitch<std::optional<Batched>>(name)
          .Cases({"Conv2D", "Conv3D", "DepthwiseConv2dNative", "Identity"},
                 Batched{{0}, true})
          .Cases({"Conv2DBackpropInput", "Conv3DBackpropInputV2",
                  "DepthwiseConv2dNativeBackpropInput"},
                 Batched{{2}, true})
          .Cases({"Conv2DBackpropFilter", "Conv3DBackpropFilterV2",
                  "DepthwiseConv2dNativeBackpropFilter"},
                 Batched{{0, 2}, false})
          .Case("SpaceToBatchND", Batched{{}, true})
          .Case("BatchToSpaceND", Batched{{0}, false})
          .Default(std::nullopt);
  return batched && (batched->operands.empty() ||
                     batched->operands.back() < op->getNumOperands())
             ? batched
             : std::nullopt;
}

/// Null unless it is a constant.
static Attribute getBlockShape(Operation *op) {
  Operation *constant =
      op->getNumOperands() == 3 ? op->getOperand(1).getDefiningOp() : nullptr;
  return constant && constant->getName().getStringRef() == "tf.Const"
             ? tf::getAllAttributes(constant).get("value")
             : nullptr;
}

bool tf::isBatchOrderHidden(Operation *start) {
  llvm::SetVector<Operation *> ops;
  ops.insert(start);
  auto follow = [&](Value value) {
    Operation *producer = value.getDefiningOp();
    if (std::optional<Batched> batched =
            producer ? getBatched(producer) : std::nullopt;
        !batched || !batched->result)
      return false;
    ops.insert(producer);
    return llvm::all_of(value.getUses(), [&](OpOperand &use) {
      if (llvm::is_contained({"tf.Shape", "tf.ShapeN"},
                             use.getOwner()->getName().getStringRef()))
        return true;
      ops.insert(use.getOwner());
      std::optional<Batched> batched = getBatched(use.getOwner());
      return batched &&
             llvm::is_contained(batched->operands, use.getOperandNumber());
    });
  };
  for (size_t next = 0; next < ops.size();) {
    Operation *op = ops[next++];
    std::optional<Batched> batched = getBatched(op);
    if (!batched ||
        (op->getName().getStringRef().ends_with("ND") &&
         (!getBlockShape(op) || getBlockShape(op) != getBlockShape(start))) ||
        (batched->result && !follow(op->getResult(0))) ||
        !llvm::all_of(batched->operands, [&](unsigned index) {
          return follow(op->getOperand(index));
        }))
      return false;
  }
  return true;
}
