//===- Steps.h - Repeated calls, saved and resumed ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_STEPS_H
#define PARALLELDEVICE_TOOLS_PD_RUN_STEPS_H

#include "Inputs.h"
#include "Options.h"
#include "ParallelDevice/Runtime/IO/Outputs.h"
#include "PathLock.h"

namespace pd::run {

/// Keeps other runs from the checkpoint while the lock lives. Fails if one is
/// using it. Of a cluster's tasks, only the first needs a lock.
Result<std::optional<PathLock>> lockCheckpoint(const runtime::Context &context,
                                               const RunOptions &options);

struct Resumed {
  /// How many the checkpoint has behind it.
  int64_t steps = 0;
  /// If no step is left, those of the last one, unless the checkpoint has none
  /// of this program.
  std::vector<runtime::Output> results = {};
  /// Of the inputs that are no variables, if this task may need it.
  std::string inputFingerprint = {};
};

/// If the checkpoint exists, it replaces the inputs of the variables.
Result<Resumed> resume(const runtime::Context &context,
                       const runtime::Executable &executable,
                       const RunOptions &options, std::vector<Input> &inputs);

/// Saves the variables and the results, if that is due after `step` calls.
Status saveIfDue(const runtime::Context &context,
                 const runtime::Executable &executable,
                 std::span<const runtime::ParallelTensor> arguments,
                 std::span<const runtime::ParallelTensor> results,
                 const RunOptions &options, int64_t step,
                 const Resumed &resumed);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_STEPS_H
