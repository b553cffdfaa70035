//===- Devices.h - Device requests on ops ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_UTILS_DEVICES_H
#define PARALLELDEVICE_LIB_TRANSFORMS_UTILS_DEVICES_H

#include "ParallelDevice/Dialect/Ops.h"

namespace mlir::pdev {

/// One spelling for each device, so that names can be compared as attributes.
StringAttr normalizeDevice(StringAttr name);

/// The device of ops that have no reason to be elsewhere.
StringAttr getFirstDevice(Operation *op);

/// The single device in an op's `pdev.device`, or null.
StringAttr getRequestedDevice(Operation *op);
void setRequestedDevice(Operation *op, StringAttr device);

/// Whether `op` acts on a mesh as a whole, and so has no one device.
bool isMeshLevel(Operation *op);

/// Whether every device should compute `value` for itself, as with constants
/// and fills.
bool isCheapToRecompute(Value value);

/// Clones what computes such a value, without its requests.
Value recompute(OpBuilder &builder, Value value);

/// Erases such ops where they have no users left.
void eraseUnusedCheapOps(Operation *root);

/// The operands of `op`, and the uses in its regions of values from outside.
SmallVector<OpOperand *> getInputs(Operation *op);

/// Replaces each `pdev.launch` under `root` by its ops, with requests.
void dissolveLaunches(Operation *root);

/// Removes every request for a device, launch and copy under `root`. Returns
/// where the first was.
std::optional<Location> dropPlacement(Operation *root);

/// Sends `value`, a tensor or a scalar, and returns what the receiver gets. The
/// devices are names or indices.
FailureOr<Value> createTransfer(OpBuilder &sender, OpBuilder &receiver,
                                Value value, Attribute from, Attribute to,
                                uint32_t channel);

/// A channel above all those that are in use under `root`.
uint32_t getFreeChannel(Operation *root);

/// The devices of a mesh that has served only for layouts need not exist.
void eraseUnusedMeshes(ModuleOp module, llvm::SetVector<MeshOp> meshes);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_TRANSFORMS_UTILS_DEVICES_H
