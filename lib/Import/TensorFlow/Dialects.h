//===- Dialects.h - TensorFlow's syntax -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_DIALECTS_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_DIALECTS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace mlir::pdev::tf {

bool isTensorFlowOp(Operation *op);

/// Whether `type` is a tensor of `!tf_type.resource`: a variable's handle.
bool isResource(Type type);

/// The type of the variable behind a handle, or null if it is not printed.
TensorType getResourceValueType(Type type);

/// The properties and the attribute dictionary together.
NamedAttrList getAllAttributes(Operation *op);

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_DIALECTS_H
