//===- Watchdog.h - Deadlines ---------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_WATCHDOG_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_WATCHDOG_H

#include "Execution/CallCoordinator.h"
#include "ParallelDevice/Runtime/Core/Cancellation.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace pd::runtime {

/// Fails a call when its time is up. The caller cannot, because it is running a
/// device. The thread exists only once a deadline has been set.
class Watchdog {
public:
  ~Watchdog();

  Status arm(CallCoordinator &coordinator, const Deadline &deadline);

  /// On return, the coordinator will not be touched again.
  void disarm();

private:
  using Clock = std::chrono::steady_clock;

  void watch();

  std::mutex mutex;
  std::condition_variable changed;
  CallCoordinator *target = nullptr;
  Deadline deadline{std::chrono::nanoseconds()};
  /// When the thread will look again without being told to.
  Clock::time_point wakeTime = Clock::time_point::max();
  bool stopping = false;
  std::thread thread;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_WATCHDOG_H
