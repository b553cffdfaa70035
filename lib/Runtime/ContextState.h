//===- ContextState.h - What the copies of a context share ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CONTEXTSTATE_H
#define PARALLELDEVICE_LIB_RUNTIME_CONTEXTSTATE_H

#include "ParallelDevice/Runtime/Device.h"
#include "Threads.h"
#include "Watchdog.h"

#include <map>
#include <mutex>

namespace pd::runtime {

struct ContextState {
  explicit ContextState(size_t threadCount) : threads(threadCount) {}

  std::mutex devicesMutex;
  std::map<DeviceName, DeviceRef> devices;

  /// Held for the whole of a call. It guards what follows, and the runners of
  /// all the context's executables.
  std::mutex callMutex;
  Threads threads;
  Watchdog watchdog;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CONTEXTSTATE_H
