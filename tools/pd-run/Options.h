//===- Options.h - The command line of pd-run -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_OPTIONS_H
#define PARALLELDEVICE_TOOLS_PD_RUN_OPTIONS_H

#include "ParallelDevice/Runtime/Execution/Executable.h"
#include "ParallelDevice/Support/CommandLine.h"

namespace pd::run {

/// The options that are not part of the plan.
struct RunOptions {
  /// One list of files for each argument.
  std::vector<std::string> inputs;
  std::vector<std::string> plugins, reports;
  std::optional<std::string> outputDirectory, trace, checkpoint;
  int64_t steps = 1, checkpointEvery = INT64_MAX;
  bool adoptsCheckpoint = false, verify = false;
  /// 0 for no benchmark.
  int64_t timedCalls = 0;
  runtime::ContextOptions context;
  runtime::CallOptions call;

  /// A failure is bad usage.
  static Result<RunOptions> fromCommandLine(const CommandLine &commandLine);
};

CommandLine createCommandLine();

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_OPTIONS_H
