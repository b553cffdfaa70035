//===- Process.h - Running another program --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COMPILE_PROCESS_H
#define PARALLELDEVICE_LIB_RUNTIME_COMPILE_PROCESS_H

#include "ParallelDevice/Runtime/Cancellation.h"

#include <string_view>
#include <vector>

namespace pd::runtime {

struct ProcessEnd {
  /// Absent in a process that ignores SIGCHLD, which cannot learn it.
  std::optional<int> exitStatus;
  /// The signal that ended it, or 0.
  int signal = 0;
  /// Its standard output and standard error, up to 1 MiB.
  std::string printed;
};

/// Runs `command[0]`, a path, without a shell and with `input` as its standard
/// input. It is killed if it reaches `limits`.
Result<ProcessEnd> runProcess(std::vector<std::string> command,
                              std::string_view input, const Limits &limits);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COMPILE_PROCESS_H
