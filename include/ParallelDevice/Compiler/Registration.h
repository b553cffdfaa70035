//===- Registration.h - Dialects and passes -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_COMPILER_REGISTRATION_H
#define PARALLELDEVICE_COMPILER_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::pdev {

/// The project's dialects, and the interfaces that it gives to upstream's ops.
void registerDialects(DialectRegistry &registry);

/// The same, with all of upstream's dialects and extensions, as `compile`
/// needs.
void registerDialectsWithUpstream(DialectRegistry &registry);

/// The project's passes and pipelines.
void registerPasses();

/// Those of upstream's passes that the pipelines run, so that flags can name
/// them. `registerAllPasses` has them too, but links much more of MLIR.
void registerUpstreamPassesInPipelines();

} // namespace mlir::pdev

#endif // PARALLELDEVICE_COMPILER_REGISTRATION_H
