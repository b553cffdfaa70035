//===- Combine.h - The arithmetic of reductions ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_COMBINE_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_COMBINE_H

#include "ParallelDevice/Support/ProgramABI.h"
#include "ParallelDevice/Support/TensorSpec.h"

namespace pd::runtime {

/// Sets `out[i]` to `a[i]` combined with `b[i]`. `out` may be `a`.
using Combiner = void (*)(void *out, const void *a, const void *b,
                          size_t count);

/// Uses the widest vectors that the host has.
Combiner getCombiner(ElementType type, pdev_reduction_t reduction);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_CPU_COMBINE_H
