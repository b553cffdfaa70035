//===- Outputs.h - From results to files or text --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_OUTPUTS_H
#define PARALLELDEVICE_TOOLS_PD_RUN_OUTPUTS_H

#include "Inputs.h"
#include "Options.h"
#include "ParallelDevice/Runtime/IO/Outputs.h"

#include <set>

namespace pd::run {

/// Fails now if a long run would find at its end that it cannot write.
Status checkDestinations(const RunOptions &options);

/// Finds the inputs in the folder for outputs that only share our naming: an
/// `arg_K.npy` that is given for argument K, which is no variable. Fails for
/// any other input that `saveOutputs` would remove.
Result<std::set<std::string>> findInputsToKeep(const std::string &directory,
                                               const pdx::File &file,
                                               std::span<const Input> inputs);

/// Replaces no file until all have been written. Removes the other files of our
/// naming, apart from `kept`, since they would pass for this run's. Without
/// `hasResults`, fails where that would remove a result.
Status saveOutputs(std::span<const runtime::Output> outputs,
                   const std::string &directory, std::set<std::string> kept,
                   bool hasResults);

/// Prints a line for each.
Status printOutputs(std::span<const runtime::Output> outputs);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_OUTPUTS_H
