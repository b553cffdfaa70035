//===- ThreadTeam.h - Persistent device threads ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_THREADTEAM_H
#define PARALLELDEVICE_LIB_RUNTIME_THREADTEAM_H

#include "ParallelDevice/Support/Result.h"

#include <memory>
#include <vector>

namespace pd::runtime {

/// Runs the parts of one job at the same time. One thread uses it at a time.
class ThreadTeam {
public:
  /// `maySpin` says that each part has a core to itself.
  using Job = void (*)(void *argument, size_t part, bool maySpin);

  ThreadTeam();
  ~ThreadTeam();

  /// Starts the threads that a job of `partCount` parts still lacks.
  Status reserve(size_t partCount);

  /// Runs part 0 on this thread, and returns when all parts have.
  void run(size_t partCount, Job job, void *argument);

private:
  struct Worker;

  std::vector<std::unique_ptr<Worker>> workers;
  size_t coreCount;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_THREADTEAM_H
