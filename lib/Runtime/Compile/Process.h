//===- Process.h - Running another program --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COMPILE_PROCESS_H
#define PARALLELDEVICE_LIB_RUNTIME_COMPILE_PROCESS_H

#include "ParallelDevice/Runtime/Core/Cancellation.h"
#include "ParallelDevice/Support/Files.h"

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
  /// What it wrote to `replyDescriptor`.
  FileBytes reply;
};

/// The descriptor on which a child writes its answer.
inline constexpr int replyDescriptor = 3;

/// Runs `command[0]`, a path, without a shell and with `input` as its standard
/// input. It is killed if it reaches `limits`.
Result<ProcessEnd> runProcess(std::vector<std::string> command,
                              std::string_view input, const Limits &limits);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COMPILE_PROCESS_H
