//===- ContextState.h - What the copies of a context share ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CORE_CONTEXTSTATE_H
#define PARALLELDEVICE_LIB_RUNTIME_CORE_CONTEXTSTATE_H

#include "Core/Arenas.h"
#include "Core/DeviceRegistry.h"
#include "Core/Plugins.h"
#include "Execution/CallQueue.h"
#include "Execution/PreparedWeights.h"
#include "Execution/Watchdog.h"
#include "ParallelDevice/Runtime/Core/Host.h"
#include "Threading/Threads.h"

namespace pd::runtime {

struct ExecutableState;

struct ContextState : std::enable_shared_from_this<ContextState> {
  explicit ContextState(const ContextOptions &options)
      : options(options), devices(*this), threads(options.threadCount),
        queue(options.inFlightLimit) {}

  const ContextOptions options;
  const uint64_t forkCount = getForkCount();
  DeviceRegistry devices;
  Plugins plugins;
  Arenas arenas;
  PreparedStore prepared;

  /// The turn in `queue` guards these, and the runners of all the context's
  /// executables.
  Threads threads;
  Watchdog watchdog;
  std::weak_ptr<ExecutableState> lastCalled;
  CallQueue queue;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CORE_CONTEXTSTATE_H
