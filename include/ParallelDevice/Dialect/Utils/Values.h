//===- Values.h - Helpers for values and types ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_UTILS_VALUES_H
#define PARALLELDEVICE_DIALECT_UTILS_VALUES_H

#include "ParallelDevice/Dialect/Dialect.h"
#include "ParallelDevice/Support/TensorSpec.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace mlir::pdev {

/// Casts a tensor, a parallel tensor or a variable, unless it has the type.
Value castValue(OpBuilder &builder, Location loc, Type type, Value value);

/// A reshape of a ranked tensor to `type`, whose sizes are `sizes`.
Value reshapeTensor(OpBuilder &builder, Location loc, RankedTensorType type,
                    Value value, ArrayRef<OpFoldResult> sizes);

/// Scalars cross between devices as tensors of rank 0. These leave other values
/// as they are; `type` is that of the original value.
Value wrapScalar(OpBuilder &builder, Location loc, Value value);
Value unwrapScalar(OpBuilder &builder, Location loc, Type type, Value value);

RankedTensorType getTensorType(MLIRContext *context,
                               const pd::TensorSpec &spec);

/// Nothing for a type that the runtime does not have. An index is an i64.
std::optional<pd::ElementType> getRuntimeElementType(Type type);
std::optional<pd::TensorSpec> getTensorSpec(Type type);

/// Whether programs hold elements of this type as the bits of an integer:
/// complex numbers, floats of up to 8 bits, and integers of 2 or 4.
bool isEncoded(Type element);
/// That integer, or else the type itself without its signedness.
Type getStorageType(Type element);

arith::AtomicRMWKind getArithKind(Reduction reduction, Type element);

/// `file:line:column`, or the empty string.
std::string formatLocation(Location loc);
/// What the framework calls the op or the argument there, such as
/// `block/dense/MatMul`, or the empty string.
StringRef getName(Location loc);
/// `message`, and that name if there is one.
std::string addName(StringRef message, Location loc);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_UTILS_VALUES_H
