//===- SharedTool.h - Plugins and statically linked tools -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_COMPILER_SHAREDTOOL_H
#define PARALLELDEVICE_COMPILER_SHAREDTOOL_H

#include "ParallelDevice/Support/Result.h"

namespace mlir::pdev {

/// A plugin must share its MLIR with the tool. If this tool has MLIR linked in,
/// the process becomes its twin `TOOL-shared`, with the same arguments.
pd::Status restartOnSharedLibraries(char **argv);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_COMPILER_SHAREDTOOL_H
