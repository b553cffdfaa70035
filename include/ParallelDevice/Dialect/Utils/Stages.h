//===- Stages.h - The attributes of a pipeline ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_UTILS_STAGES_H
#define PARALLELDEVICE_DIALECT_UTILS_STAGES_H

#include "ParallelDevice/Dialect/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::pdev {

/// The length of a function's `pdev.stages`, or 0.
int64_t getNumStages(Operation *function);

/// The `pdev.stage` of a function's argument. That of a replicated body's is
/// its operand's.
std::optional<int64_t> getArgumentStage(BlockArgument argument);
void setArgumentStage(BlockArgument argument, int64_t stage);

/// The `pdev.stage` of a mesh.
std::optional<int64_t> getMeshStage(MeshOp mesh);

/// Whether `op` is an `scf.for` with `pdev.microbatches`.
bool isMicrobatchLoop(Operation *op);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_UTILS_STAGES_H
