//===- Launcher.h - Runs a device's kernels on its cores ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_LAUNCHER_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_LAUNCHER_H

#include "ParallelDevice/Support/ProgramABI.h"
#include "Threading/Spin.h"
#include "Threading/ThreadTeam.h"

#include <cstdlib>

namespace pd::runtime {

/// The threads that help one device's own, and their scratch memory.
class alignas(sharingDistance) Launcher {
public:
  /// For the next call: the device's processors, and the most threads to use.
  void assign(Cpus ownCpus, size_t mostThreads) {
    cpus = ownCpus;
    threadCount = mostThreads;
  }

  /// The `launch` service.
  void launch(pdev_call_t &call, const pdev_kernel_t &kernel,
              const void *operands, void *scratch, int64_t count, int64_t work);

private:
  /// Returns how many of `partCount` parts have a thread and scratch memory.
  size_t reserve(size_t partCount, size_t scratchBytes);

  struct Free {
    void operator()(char *data) const { std::free(data); }
  };

  ThreadTeam team;
  Cpus cpus;
  size_t threadCount = 1;
  std::unique_ptr<char, Free> helperScratch;
  size_t helperScratchBytes = 0;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_LAUNCHER_H
