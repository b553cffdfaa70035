//===- ControlFlow.h - Control flow that spans devices --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_UTILS_CONTROLFLOW_H
#define PARALLELDEVICE_LIB_TRANSFORMS_UTILS_CONTROLFLOW_H

#include "mlir/IR/Operation.h"

namespace mlir::pdev {

/// Whether several devices can each run their part of `op`.
bool canSpanDevices(Operation *op);

/// A value that a control-flow op passes on. It has one home device.
struct CarriedValue {
  /// The block arguments and results that stand for it.
  SmallVector<Value, 2> values;
  /// The operands, of the op or of its terminators, that provide it.
  SmallVector<OpOperand *, 2> sources;
};

SmallVector<CarriedValue> getCarriedValues(Operation *op);

/// The other operands of `op` and of its terminators: conditions and bounds,
/// which every device needs.
SmallVector<OpOperand *> getControlOperands(Operation *op);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_TRANSFORMS_UTILS_CONTROLFLOW_H
