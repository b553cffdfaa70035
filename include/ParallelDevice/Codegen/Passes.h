//===- Passes.h - Passes that generate code -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_PASSES_H
#define PARALLELDEVICE_CODEGEN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::gpu {
class GPUModuleOp;
} // namespace mlir::gpu

namespace mlir::pdev {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ParallelDevice/Codegen/Passes.h.inc"

/// Lets One-Shot Bufferize handle the collectives, sends and receives.
void registerBufferizationModels(DialectRegistry &registry);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_CODEGEN_PASSES_H
