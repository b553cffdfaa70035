//===- Executable.h - What the C API knows of an executable ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CAPI_EXECUTABLE_H
#define PARALLELDEVICE_LIB_CAPI_EXECUTABLE_H

#include "Boundary.h"
#include "ParallelDevice/Support/CompileReply.h"

// NOLINTNEXTLINE(readability-identifier-naming)
struct pdev_executable_t : pd::capi::Object {
  std::shared_ptr<const pd::runtime::Function> value;
  std::string warnings = {};
  pd::Reports reports = {};
};

namespace pd::capi {

/// Those of the leaves of `device`, which may be null.
std::vector<DeviceName> getLeafNames(const runtime::Context &context,
                                     const pdev_device_t *device);

} // namespace pd::capi

#endif // PARALLELDEVICE_LIB_CAPI_EXECUTABLE_H
