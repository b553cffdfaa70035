//===- Threads.h - A context's threads ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_THREADING_THREADS_H
#define PARALLELDEVICE_LIB_RUNTIME_THREADING_THREADS_H

#include "Execution/Launcher.h"

namespace pd::runtime {

/// A thread for each device of a call, and the spare cores dealt among them.
class Threads {
public:
  /// `limit` is as `ContextOptions::threadCount`.
  explicit Threads(size_t limit);

  /// `maySpin` says that each device has a core to itself.
  using Job = void (*)(void *argument, size_t device, Launcher &launcher,
                       bool maySpin);

  /// Leaves this process one of `count` equal parts of its cores. Any thread
  /// may call it.
  void shareCores(uint32_t place, uint32_t count) { share = {place, count}; }

  /// How many a call has, if it is the only one.
  size_t getCount() const {
    return limit ? limit : std::max<size_t>(coreCount / share.load().count, 1);
  }

  /// Starts the threads that `deviceCount` devices still lack.
  Status reserve(size_t deviceCount);
  /// Runs device 0 on this thread, and returns when all devices have.
  void run(size_t deviceCount, Job job, void *argument);

private:
  struct Call {
    bool operator==(const Call &) const = default;

    Job job;
    void *argument;
    size_t deviceCount = 0, threadsPerDevice;
  };

  struct alignas(8) Share {
    uint32_t place, count;
  };

  size_t coreCount, limit;
  std::atomic<Share> share = Share{0, 1};
  std::vector<int> allowedCpus = getAllowedCpus();
  ThreadTeam team;
  std::vector<std::unique_ptr<Launcher>> launchers;
  Call current = {};
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_THREADING_THREADS_H
