//===- Outputs.h - From results to files or text --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_OUTPUTS_H
#define PARALLELDEVICE_TOOLS_PD_RUN_OUTPUTS_H

#include "ParallelDevice/Runtime/Executable.h"

namespace pd::run {

/// A result or a variable, or one component of it.
struct Output {
  /// `result_0`, `arg_2.d1`.
  std::string name;
  /// `CPU:0`, or `CPU:0,CPU:1` for a global value.
  std::string devices;
  HostTensor value;
};

/// Copies the results to the host, and then the variables.
Result<std::vector<Output>>
collectOutputs(const pdx::File &file,
               std::span<const runtime::ParallelTensor> arguments,
               std::span<const runtime::ParallelTensor> results);

/// Replaces no file until all have been written.
Status saveOutputs(std::span<const Output> outputs,
                   const std::string &directory);

/// Prints a line for each.
Status printOutputs(std::span<const Output> outputs);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_OUTPUTS_H
