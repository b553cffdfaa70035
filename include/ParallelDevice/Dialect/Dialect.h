//===- Dialect.h - The pdev dialect and its types -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_DIALECT_H
#define PARALLELDEVICE_DIALECT_DIALECT_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"

#include "ParallelDevice/Dialect/Dialect.h.inc"
#include "ParallelDevice/Dialect/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "ParallelDevice/Dialect/Attributes.h.inc"

#define GET_TYPEDEF_CLASSES
#include "ParallelDevice/Dialect/Types.h.inc"

namespace mlir::pdev {

/// What a variable holds; any other type itself.
Type getValueType(Type type);

/// `valueType`, as a variable if `like` is one.
Type withValueType(Type like, Type valueType);

/// The type of a parallel tensor or of what a parallel variable holds, or null.
ParallelTensorType getParallelType(Type type);

/// Whether one plain tensor or variable could have both types.
bool areCompatible(Type lhs, Type rhs);

/// The most precise type that covers tensors of one element type.
TensorType joinShapes(ArrayRef<TensorType> types);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_DIALECT_H
