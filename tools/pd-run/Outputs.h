//===- Outputs.h - From results to files or text --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_OUTPUTS_H
#define PARALLELDEVICE_TOOLS_PD_RUN_OUTPUTS_H

#include "Options.h"
#include "ParallelDevice/Runtime/Outputs.h"

namespace pd::run {

/// Fails now if a long run would find at its end that it cannot write.
Status checkDestinations(const RunOptions &options);

/// Replaces no file until all have been written.
Status saveOutputs(std::span<const runtime::Output> outputs,
                   const std::string &directory);

/// Prints a line for each.
Status printOutputs(std::span<const runtime::Output> outputs);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_OUTPUTS_H
