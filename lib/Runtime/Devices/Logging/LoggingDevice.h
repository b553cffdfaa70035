//===- LoggingDevice.h - A device that tells what another does ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_LOGGING_LOGGINGDEVICE_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_LOGGING_LOGGINGDEVICE_H

#include "ParallelDevice/Runtime/Core/Context.h"

namespace pd::runtime {

/// Gives `sink` a line for each request, and then forwards it to `wrapped`. It
/// never claims the host's memory, so that it sees every value come and go.
Result<DeviceRef> createLoggingDevice(const DeviceName &name,
                                      const DeviceRef &wrapped, LogSink sink);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_LOGGING_LOGGINGDEVICE_H
