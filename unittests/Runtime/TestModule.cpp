//===- TestModule.cpp - Code for the loader to load -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/ProgramABI.h"

#include <cmath>

// NOLINTBEGIN(readability-identifier-naming)

/// Takes a variable and a tensor of one size, both f32. It adds the tensor to
/// the variable, and returns the tensor's cube roots, for which it needs libm.
extern "C" int32_t accumulate(pdev_call_t *, const pdev_buffer_t *arguments,
                              pdev_buffer_t *results) {
  for (int64_t i = 0; i < arguments[1].dims[0]; ++i) {
    float value = static_cast<const float *>(arguments[1].data)[i];
    static_cast<float *>(arguments[0].data)[i] += value;
    static_cast<float *>(results[0].data)[i] = cbrtf(value);
  }
  return 0;
}

/// Fails with the number of calls to this copy of the library.
extern "C" int32_t count_calls(pdev_call_t *, const pdev_buffer_t *,
                               pdev_buffer_t *) {
  static int32_t calls = 0;
  return ++calls;
}

extern "C" int32_t never_end(pdev_call_t *call, const pdev_buffer_t *,
                             pdev_buffer_t *) {
  while (!__atomic_load_n(call->cancelled, __ATOMIC_RELAXED)) {
  }
  return 1;
}

// NOLINTEND(readability-identifier-naming)
