//===- Spin.h - Waiting without the kernel --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_THREADING_SPIN_H
#define PARALLELDEVICE_LIB_RUNTIME_THREADING_SPIN_H

#include <chrono>
#include <cstddef>
#include <thread>

namespace pd::runtime {

/// What different threads write is this far apart. It is two cache lines,
/// because CPUs prefetch them in pairs.
inline constexpr size_t sharingDistance = 128;

/// Polls `ready` for a short time, and returns whether it came true. After
/// about as long as a few wake-ups from sleep would take, it lets other threads
/// go first.
template <typename Ready>
bool spinUntil(const Ready &ready) {
  using Clock = std::chrono::steady_clock;
  auto poll = [&] {
    for (int i = 0; i < 64; ++i) {
      if (ready())
        return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#else
      asm volatile("yield");
#endif
    }
    return false;
  };
  // The shortest waits end before the clock is first read.
  if (poll())
    return true;
  using namespace std::chrono_literals;
  Clock::time_point start = Clock::now();
  for (Clock::duration spent{}; spent < 2ms; spent = Clock::now() - start) {
    if (poll())
      return true;
    if (spent > 50us)
      std::this_thread::yield();
  }
  return false;
}

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_THREADING_SPIN_H
