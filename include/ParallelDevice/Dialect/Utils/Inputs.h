//===- Inputs.h - The actual types of arguments ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_UTILS_INPUTS_H
#define PARALLELDEVICE_DIALECT_UTILS_INPUTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// The types in an argument's `pdev.input`; none if it has no such attribute.
SmallVector<RankedTensorType> getInputTypes(func::FuncOp function,
                                            unsigned index);

/// The `pdev.initial` values of the trailing arguments that have one.
SmallVector<Attribute> getInitialValues(func::FuncOp function);

/// The most precise type that is both `declared` and `actual`, or an error at
/// the argument.
FailureOr<RankedTensorType> refineInputType(BlockArgument argument,
                                            TensorType declared,
                                            RankedTensorType actual);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_UTILS_INPUTS_H
