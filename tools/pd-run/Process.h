//===- Process.h - Running another program --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_PROCESS_H
#define PARALLELDEVICE_TOOLS_PD_RUN_PROCESS_H

#include "ParallelDevice/Support/Result.h"

#include <string_view>
#include <vector>

namespace pd::run {

struct ProcessEnd {
  int exitStatus = 0;
  /// The signal that ended it, or 0.
  int signal = 0;
  bool printed = false;
};

/// Runs `command[0]`, a path, without a shell and with `input` as its standard
/// input. Whatever it prints goes on to our standard error.
Result<ProcessEnd> runProcess(std::vector<std::string> command,
                              std::string_view input);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_PROCESS_H
