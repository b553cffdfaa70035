//===- Fiber.h - A stack that can be suspended ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_FIBER_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_FIBER_H

#ifndef __x86_64__
#include <ucontext.h>
#endif

#include <cstddef>

/// For all that runs on a fiber, whose stack sanitizers do not know.
#if __has_attribute(disable_sanitizer_instrumentation)
#define PDEV_ON_FIBER                                                          \
  __attribute__((disable_sanitizer_instrumentation, no_sanitize("undefined")))
#else
#define PDEV_ON_FIBER                                                          \
  __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

namespace pd::runtime::sim {

struct Fiber {
  /// The next switch to it calls `main`, which must never return.
  void prepare(char *stack, size_t bytes, void (*main)(void *), void *argument);

#ifdef __x86_64__
  void *stackPointer = nullptr;
#else
  ucontext_t context;
#endif
};

/// Suspends the caller as `from`.
extern "C" void pdevSwitchFiber(Fiber *from, Fiber *to);

} // namespace pd::runtime::sim

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_FIBER_H
