//===- ExecutableState.h - What an executable's calls share ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_EXECUTABLESTATE_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_EXECUTABLESTATE_H

#include "Core/ContextState.h"
#include "Execution/HostLibrary.h"
#include "Execution/Runner.h"

namespace pd::runtime {

struct ExecutableState {
  ~ExecutableState() {
    runner.reset();
    for (const DeviceRef &device : devices)
      device->trim();
  }

  std::shared_ptr<ContextState> context;
  pdx::File file;
  /// These go with `file.devices`.
  std::vector<DeviceRef> devices;
  std::vector<HostLibrary> libraries;
  std::unique_ptr<Runner> runner;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_EXECUTABLESTATE_H
