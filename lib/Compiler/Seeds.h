//===- Seeds.h - Random bits that repeat from run to run ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_SEEDS_H
#define PARALLELDEVICE_LIB_COMPILER_SEEDS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// Appends a variable of one i64 that takes no input, and starts as 0.
Value addCounter(func::FuncOp function);
/// Adds `step` to such a variable, and gives the sum.
Value advanceCounter(ImplicitLocOpBuilder &b, Value counter, int64_t step);

/// Makes each bit of an i64 depend on all the others.
Value hashBits(ImplicitLocOpBuilder &b, Value bits);

/// Takes the seeds of unseeded random ops from a counter, so that they are the
/// same under any plan. Adds none if there are no such ops.
void fixSeeds(func::FuncOp function);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_SEEDS_H
