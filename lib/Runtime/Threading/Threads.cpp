//===- Threads.cpp - A context's threads ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Threading/Threads.h"

#include "ParallelDevice/Runtime/Core/Host.h"
#include "Threading/Spin.h"

#include <algorithm>
#include <atomic>

using namespace pd;
using namespace pd::runtime;

/// All the contexts of a process compete for the same cores.
alignas(sharingDistance) static std::atomic<size_t> busyDevices;

Threads::Threads(size_t limit) : coreCount(getUsableCoreCount()), limit(limit) {
  [[maybe_unused]] static int forgetsTheParentsCalls =
      pthread_atfork(nullptr, nullptr, [] { busyDevices = 0; });
}

Status Threads::reserve(size_t deviceCount) {
  while (launchers.size() < deviceCount)
    launchers.push_back(std::make_unique<Launcher>());
  return team.reserve(deviceCount);
}

void Threads::run(size_t deviceCount, Job job, void *argument) {
  if (deviceCount == 0)
    return;
  auto [place, count] = share.load();
  size_t cores = coreCount / count, width = allowedCpus.size() / count;
  size_t busy = busyDevices += deviceCount;
  Call call{job, argument, deviceCount,
            std::max<size_t>(limit ? limit / deviceCount : cores / busy, 1)};
  // A store of the same value would still evict it from the workers' caches.
  if (current != call)
    current = call;
  team.run(
      deviceCount,
      busy <= cores ? Cpus(allowedCpus).subspan(place * width, width) : Cpus(),
      [](void *self, size_t device, Cpus cpus) {
        auto &threads = *static_cast<Threads *>(self);
        Launcher &launcher = *threads.launchers[device];
        launcher.assign(
            cpus, threads.current.threadsPerDevice,
            std::span(threads.launchers).first(threads.current.deviceCount));
        threads.current.job(threads.current.argument, device, launcher,
                            !cpus.empty());
      },
      this);
  busyDevices -= deviceCount;
}
