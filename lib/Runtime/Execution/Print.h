//===- Print.h - Tensors as text ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_PRINT_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_PRINT_H

#include "ParallelDevice/Runtime/Core/Device.h"
#include "ParallelDevice/Support/ProgramABI.h"

#include <span>

namespace pd::runtime {

/// `pdev_services_t::print`, for tensors in the memory of `device`.
Status printTensors(Device &device, const char *const *text,
                    std::span<const pdev_buffer_t *const> tensors, int64_t edge,
                    bool toStdout);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_PRINT_H
