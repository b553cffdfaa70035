//===- Placement.h - The steps of pdev-place ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PLACEMENT_PLACEMENT_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PLACEMENT_PLACEMENT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// Something that needs one device: an op with all its regions, an argument, a
/// value that control flow carries, or a component of a parallel tensor.
struct PlacementNode {
  /// The values that live on its device.
  SmallVector<Value, 2> values;
  /// The uses that need their value on its device.
  SmallVector<OpOperand *, 2> sources;
  StringAttr device = {};
};

struct Placement {
  /// In program order.
  std::vector<PlacementNode> nodes;
  /// The function's body, and those of control flow that spans devices.
  SmallVector<Block *> blocks;
};

/// Chooses devices, and sets `pdev.device` on the arguments and on each op that
/// has one device.
FailureOr<Placement> assignDevices(func::FuncOp function);

/// Brings every source to its node's device. Returns the number of sends.
FailureOr<unsigned> insertCopies(func::FuncOp function,
                                 const Placement &placement);

/// Orders a block so that devices that follow it cannot deadlock.
LogicalResult schedule(Block &block);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PLACEMENT_PLACEMENT_H
