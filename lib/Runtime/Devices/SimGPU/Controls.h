//===- Controls.h - Faults on request, and counts of the work -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_CONTROLS_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_CONTROLS_H

#include <atomic>
#include <cstdint>
#include <string_view>

namespace pd::runtime::sim {

/// What goes wrong on real machines, and here if `PDEV_SIMGPU_FAULTS` names it.
enum class Mishap {
  Context,
  Allocation,
  Capture,
  NoPeers,
  NoBlas,
  BlasStart,
  Gemm,
  Epilogue,
  ReluNan,
  NcclStart,
  NcclHang
};

/// Throws a `Fault` if the variable has an unknown name.
bool happens(Mishap mishap);

/// As `SimulatorCounts`.
struct Counters {
  std::atomic<uint64_t> totalSteps, longestThreadSteps, kernels, graphs,
      hostWaits;
};
extern Counters counters;

} // namespace pd::runtime::sim

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_SIMGPU_CONTROLS_H
