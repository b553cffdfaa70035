//===- Grid.h - Runs the threads of a kernel ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_GRID_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_GRID_H

#include "ParallelDevice/Support/GpuABI.h"

#include <vector>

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
