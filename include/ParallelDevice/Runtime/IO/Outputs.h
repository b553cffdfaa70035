//===- Outputs.h - What a call has left, on the host ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_IO_OUTPUTS_H
#define PARALLELDEVICE_RUNTIME_IO_OUTPUTS_H

#include "ParallelDevice/Runtime/Execution/Executable.h"

namespace pd::runtime {

/// A result or a variable, or one component of it.
struct Output {
  /// `result_0`, `arg_2.d1`.
  std::string name;
  /// `CPU:0`, or `CPU:0,CPU:1` for a global value.
  std::string devices;
  HostTensor value;
};

/// Copies the results to the host, and then the variables. In a cluster all
/// tasks call it, and with a `rank` the others get nothing.
Result<std::vector<Output>>
collectOutputs(const pdx::File &file, std::span<const ParallelTensor> arguments,
               std::span<const ParallelTensor> results,
               std::optional<int> rank = {});

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_IO_OUTPUTS_H
