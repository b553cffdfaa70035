//===- Driver.h - Parses a file, runs passes and prints -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_OPT_DRIVER_H
#define PARALLELDEVICE_TOOLS_PD_OPT_DRIVER_H

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace mlir::pdev {

/// Does what `MlirOptMain` does, with the same flags. That function cannot be
/// given a diagnostic handler, and its own prints control characters as they
/// are, and quotes from any file that a location names.
LogicalResult optimizeFile(llvm::MemoryBufferRef file, raw_ostream &output,
                           const DialectRegistry &registry,
                           const MlirOptMainConfig &config);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TOOLS_PD_OPT_DRIVER_H
