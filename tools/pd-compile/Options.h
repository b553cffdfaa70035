//===- Options.h - pd-compile's flags -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_COMPILE_OPTIONS_H
#define PARALLELDEVICE_TOOLS_PD_COMPILE_OPTIONS_H

#include "ParallelDevice/Compiler/Compile.h"

namespace mlir::pdev {

pd::CommandLine createCompilerCommandLine();

/// Hands the flags that start with `--mlir-` to MLIR, and removes them from
/// `words`. Gives whether there were any.
pd::Result<bool> takeMlirFlags(std::vector<const char *> &words);

/// Fails for bad usage.
pd::Status readOutputOptions(const pd::CommandLine &commandLine,
                             CompileOptions &options);
/// The plan and the inputs' types. Fails for bad input.
pd::Status readProgramOptions(const pd::CommandLine &commandLine,
                              CompileOptions &options);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TOOLS_PD_COMPILE_OPTIONS_H
