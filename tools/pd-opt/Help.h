//===- Help.h - pd-opt's own options --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_OPT_HELP_H
#define PARALLELDEVICE_TOOLS_PD_OPT_HELP_H

#include "ParallelDevice/Support/CommandLine.h"

#include "llvm/Support/raw_ostream.h"

namespace mlir::pdev {

/// The project's pipelines and the usual options, without LLVM's hundreds. The
/// passes must have been registered as options.
pd::CommandLine describeTool();

void printPasses(llvm::raw_ostream &os);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TOOLS_PD_OPT_HELP_H
