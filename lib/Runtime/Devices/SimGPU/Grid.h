//===- Grid.h - Runs the threads of a kernel ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_GRID_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_GRID_H

#include "ParallelDevice/Support/GpuABI.h"

#include <vector>

/// For all that runs on a fiber, whose stack sanitizers do not know.
#if __has_attribute(disable_sanitizer_instrumentation)
#define PDEV_ON_FIBER                                                          \
  __attribute__((disable_sanitizer_instrumentation, no_sanitize("undefined")))
#else
#define PDEV_ON_FIBER                                                          \
  __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

namespace pd::runtime::sim {

struct Grid {
  /// Runs the blocks one after another on this thread. Throws a `Fault` for a
  /// bad access, and for a barrier or a shuffle that some threads miss.
  void run(int device) const;

  pdev_sim_kernel_t kernel;
  std::vector<uint64_t> parameters;
  int blocks, threads, sharedBytes;
};

} // namespace pd::runtime::sim

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_GRID_H
