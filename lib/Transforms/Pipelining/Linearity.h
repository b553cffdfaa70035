//===- Linearity.h - Ops that can work on the terms of a sum --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_LINEARITY_H
#define PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_LINEARITY_H

#include "mlir/IR/Operation.h"

namespace mlir::pdev::pipelining {

/// Whether a tensor is all zeros or has no contents, perhaps after reshapes.
bool isNothing(Value tensor);

/// Whether `op` is linear in the inputs that are `isTerm`, so that its results
/// for each microbatch's terms add up to its result for their sums. With
/// `ignoresOffsets`, adding something else does not count against it.
bool isLinear(Operation *op, function_ref<bool(Value)> isTerm,
              bool ignoresOffsets);

} // namespace mlir::pdev::pipelining

#endif // PARALLELDEVICE_LIB_TRANSFORMS_PIPELINING_LINEARITY_H
