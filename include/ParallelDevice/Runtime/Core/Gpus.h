//===- Gpus.h - What tools can ask about GPUs -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CORE_GPUS_H
#define PARALLELDEVICE_RUNTIME_CORE_GPUS_H

#include <cstdint>
#include <optional>
#include <string>

namespace pd::runtime {

/// A line each for the driver, every GPU and NVIDIA's libraries: what was
/// found, or why not. It opens no context on a GPU.
std::string describeGpus();

/// The work of all simulated GPUs so far. A step is an instruction of a
/// generated kernel.
struct SimulatorCounts {
  uint64_t totalSteps;
  /// The sum over the kernels of each one's longest thread.
  uint64_t longestThreadSteps;
  uint64_t kernels, graphs, hostWaits;
};

/// Nothing, unless a simulated GPU has been named.
std::optional<SimulatorCounts> getSimulatorCounts();

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CORE_GPUS_H
