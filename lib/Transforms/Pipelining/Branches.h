//===- Branches.h - Conditional updates, one weight at a time -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_BRANCHES_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_BRANCHES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev::pipelining {

/// One op cannot span stages. So a conditional that updates several tensors
/// with light work, as loss scaling's does, becomes its branches and a
/// selection for each tensor.
void flattenUpdates(func::FuncOp function);

} // namespace mlir::pdev::pipelining

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_BRANCHES_H
