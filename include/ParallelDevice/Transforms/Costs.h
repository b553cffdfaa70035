//===- Costs.h - Counts of an op's work -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_COSTS_H
#define PARALLELDEVICE_TRANSFORMS_COSTS_H

#include "ParallelDevice/Support/SplitRule.h"
#include "mlir/IR/Operation.h"

namespace mlir::pdev {

/// How often a loop runs its body, if its bounds are constants.
std::optional<int64_t> getTripCount(Operation *loop);

/// The indices for which such a loop with steps of 1 runs its body. For an
/// `scf.if` in it that compares the index with a constant, as a pipeline's do,
/// those that take its first branch.
std::optional<pd::Interval> getTicks(Operation *op);

/// The arithmetic on floats of an op on tensors, with that of its regions. A
/// dynamic size and a loop of unknown length count as 1, and a conditional as
/// its largest branch.
double countFlops(Operation *op);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TRANSFORMS_COSTS_H
