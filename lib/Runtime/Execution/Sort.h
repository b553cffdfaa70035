//===- Sort.h - Sorting and top-k for generated code ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_SORT_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_SORT_H

#include "ParallelDevice/Support/ProgramABI.h"
#include "ParallelDevice/Support/Result.h"

namespace pd::runtime {

/// The `sort` service. It divides the lines among the device's threads, and
/// leaves some out if the call is cancelled.
Status sortLines(pdev_call_t &call, const pdev_order_t &order,
                 const pdev_buffer_t &input, const pdev_buffer_t &values,
                 const pdev_buffer_t &positions, const char *location);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_SORT_H
