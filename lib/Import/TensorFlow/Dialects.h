//===- Dialects.h - TensorFlow's syntax -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_DIALECTS_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_DIALECTS_H

#include "Common/OpReader.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace mlir::pdev::tf {

/// Whether `op` is of any of TensorFlow's dialects.
bool isTensorFlowOp(Operation *op);

inline bool hasName(Operation *op, StringRef name) {
  return op && op->getName().getStringRef() == name;
}

/// Tensors of `!tf_type.resource`, `variant` and `string`: a variable's handle,
/// a list, and text.
bool isResource(Type type);
bool isList(Type type);
bool isString(Type type);
inline bool isHandle(Type type) {
  return isResource(type) || isList(type) || isString(type);
}

/// The value that a chain of `tf.Identity` ops starts from.
Value skipIdentities(Value value);

/// The type of the variable or of the items behind a handle, or null if it is
/// not printed.
TensorType getSubtype(Type type);

using frontend::getAllAttributes;

/// On an op without results: it gets those that it should have, and its
/// function returns them.
inline constexpr StringLiteral inferResultsAttrName = "_infer_results";

/// On a VarHandleOp: the value that the module gives its variable.
inline constexpr StringLiteral initialValueAttrName = "_initial_value";

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_DIALECTS_H
