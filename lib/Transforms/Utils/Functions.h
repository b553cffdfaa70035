//===- Functions.h - Entry functions and their signatures -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_UTILS_FUNCTIONS_H
#define PARALLELDEVICE_LIB_TRANSFORMS_UTILS_FUNCTIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pdev {

/// The public functions that have a body.
SmallVector<func::FuncOp> getPublicFunctions(ModuleOp module);

/// The only public function, or an error.
FailureOr<func::FuncOp> getEntryFunction(ModuleOp module);

/// The terminator, or an error if the body is not a single block.
FailureOr<func::ReturnOp> getReturn(func::FuncOp function);

/// Takes the type of a single-block function from its body.
void updateFunctionType(func::FuncOp function);

/// Replaces a call by a copy of its single-block callee.
void inlineCall(func::CallOp call, func::FuncOp callee);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_TRANSFORMS_UTILS_FUNCTIONS_H
