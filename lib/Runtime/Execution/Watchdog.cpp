//===- Watchdog.cpp - Deadlines -------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/Watchdog.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Support/Strings.h"

#include <system_error>

using namespace pd;
using namespace pd::runtime;

Watchdog::~Watchdog() {
  if (!thread.joinable())
    return;
  {
    std::lock_guard lock(mutex);
    stopping = true;
  }
  changed.notify_one();
  thread.join();
}

Status Watchdog::arm(CallCoordinator &coordinator, const Deadline &next) {
  if (!thread.joinable()) {
    try {
      thread = std::thread(&Watchdog::watch, this);
    } catch (const std::system_error &error) {
      return Error{ErrorCode::System,
                   strCat("cannot start a thread for the deadline: ",
                          error.code().message())};
    }
  }
  std::lock_guard lock(mutex);
  target = &coordinator;
  deadline = next;
  if (deadline.time < wakeTime)
    changed.notify_one();
  return {};
}

void Watchdog::disarm() {
  std::lock_guard lock(mutex);
  target = nullptr;
}

void Watchdog::watch() {
  std::unique_lock lock(mutex);
  while (!stopping) {
    // Sleeping until even a disarmed deadline spares the calls that follow it a
    // system call each.
    if (Clock::now() < deadline.time) {
      wakeTime = deadline.time;
      changed.wait_until(lock, wakeTime);
      continue;
    }
    if (CallCoordinator *coordinator = std::exchange(target, nullptr))
      coordinator->interrupt(
          catchOutOfMemory([&]() -> Status { return deadline.getError(); }));
    wakeTime = Clock::time_point::max();
    changed.wait(lock);
  }
}
