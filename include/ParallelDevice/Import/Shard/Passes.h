//===- Passes.h - The front end for upstream's shard dialect --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_SHARD_PASSES_H
#define PARALLELDEVICE_IMPORT_SHARD_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::pdev {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ParallelDevice/Import/Shard/Passes.h.inc"

} // namespace mlir::pdev

#endif // PARALLELDEVICE_IMPORT_SHARD_PASSES_H
