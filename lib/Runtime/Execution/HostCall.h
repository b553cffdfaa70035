//===- HostCall.h - Calls from a program to its process -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_HOSTCALL_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_HOSTCALL_H

#include "ParallelDevice/Runtime/Core/Context.h"
#include "ParallelDevice/Support/ProgramABI.h"

namespace pd::runtime {

/// `tensors` are on `device`, and the first `inputCount` are only read.
Status callHost(const HostFunction &function, Device &device, int64_t id,
                std::span<const pdev_buffer_t *const> tensors,
                size_t inputCount);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_HOSTCALL_H
