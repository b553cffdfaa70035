//===- Passes.h - Passes that distribute a program ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TRANSFORMS_PASSES_H
#define PARALLELDEVICE_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::pdev {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ParallelDevice/Transforms/Passes.h.inc"

/// Lets the partitioner split the ops of linalg, tensor and pdev.
void registerPartitioningRules(DialectRegistry &registry);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TRANSFORMS_PASSES_H
