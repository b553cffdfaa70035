//===- Watchdog.cpp - Deadlines -------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Watchdog.h"

#include "OutOfMemory.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>
#include <cstdio>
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

Status Watchdog::arm(Monitor &monitor, std::chrono::nanoseconds timeout) {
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
  target = &monitor;
  // The bound keeps the sum from overflowing.
  limit = std::clamp<std::chrono::nanoseconds>(timeout, {},
                                               std::chrono::years(100));
  deadline = Clock::now() + limit;
  if (deadline < wakeTime)
    changed.notify_one();
  return {};
}

void Watchdog::disarm() {
  std::lock_guard lock(mutex);
  target = nullptr;
}

static Status describeTimeout(std::chrono::duration<double> limit) {
  std::array<char, 32> seconds;
  std::snprintf(seconds.data(), seconds.size(), "%g", limit.count());
  return Error{
      ErrorCode::DeadlineExceeded,
      strCat("the call exceeded its deadline of ", seconds.data(), " s")};
}

void Watchdog::watch() {
  std::unique_lock lock(mutex);
  while (!stopping) {
    // Sleeping until even a disarmed deadline spares the calls that follow it a
    // system call each.
    if (Clock::now() < deadline) {
      wakeTime = deadline;
      changed.wait_until(lock, wakeTime);
      continue;
    }
    if (Monitor *monitor = std::exchange(target, nullptr))
      monitor->fail(catchOutOfMemory([&] { return describeTimeout(limit); }));
    wakeTime = Clock::time_point::max();
    changed.wait(lock);
  }
}
