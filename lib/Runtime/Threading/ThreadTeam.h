//===- ThreadTeam.h - Persistent threads ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_THREADING_THREADTEAM_H
#define PARALLELDEVICE_LIB_RUNTIME_THREADING_THREADTEAM_H

#include "ParallelDevice/Support/Result.h"

#include <memory>
#include <pthread.h>
#include <span>
#include <vector>

namespace pd::runtime {

/// The processors that a thread and its helpers have to themselves. With none,
/// they share the machine with more threads than it has cores, and must not
/// spin.
using Cpus = std::span<const int>;

/// Runs the parts of one job at the same time. One thread uses it at a time.
class ThreadTeam {
public:
  using Job = void (*)(void *argument, size_t part, Cpus cpus);

  ThreadTeam();
  ~ThreadTeam();

  /// Starts the threads that a job of `partCount` parts still lacks.
  Status reserve(size_t partCount);

  /// Runs part 0 on this thread, and returns when all parts have. If there are
  /// enough `cpus`, each part gets its own range of them.
  void run(size_t partCount, Cpus cpus, Job job, void *argument);

  /// The same for parts that never wait for each other. This thread also takes
  /// those whose threads have not started by the end of its own, so a busy
  /// machine costs only the parallelism.
  void share(size_t partCount, Cpus cpus, Job job, void *argument);

private:
  struct Worker;

  /// Returns the processors of part 0.
  Cpus start(size_t partCount, Cpus cpus, Job job, void *argument);

  std::vector<std::unique_ptr<Worker>> workers;
};

/// Those that this process may use now.
std::vector<int> getAllowedCpus();

/// Starts a thread with enough stack for generated code.
Result<pthread_t> startThread(const std::string &name, void *(*main)(void *),
                              void *argument);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_THREADING_THREADTEAM_H
