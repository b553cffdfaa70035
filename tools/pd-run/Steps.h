//===- Steps.h - Repeated calls, saved and resumed ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_STEPS_H
#define PARALLELDEVICE_TOOLS_PD_RUN_STEPS_H

#include "Inputs.h"
#include "Options.h"

namespace pd::run {

/// If the checkpoint exists, it replaces the inputs of the variables. Gives the
/// number of steps that it has behind it.
Result<int64_t> resume(const runtime::Context &context,
                       const runtime::Executable &executable,
                       const RunOptions &options, std::vector<Input> &inputs);

/// Saves the variables if that is due after `step` calls.
Status saveIfDue(const runtime::Context &context, const pdx::File &file,
                 std::span<const runtime::ParallelTensor> arguments,
                 const RunOptions &options, int64_t step);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_STEPS_H
