//===- Passes.h - The TOSA front end --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_TOSA_PASSES_H
#define PARALLELDEVICE_IMPORT_TOSA_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::pdev {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ParallelDevice/Import/Tosa/Passes.h.inc"

} // namespace mlir::pdev

#endif // PARALLELDEVICE_IMPORT_TOSA_PASSES_H
