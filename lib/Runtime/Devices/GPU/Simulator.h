//===- Simulator.h - The interface of libpdev_simgpu.so -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_SIMULATOR_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_SIMULATOR_H

#include "Devices/CPU/Combine.h"
#include "Devices/GPU/CudaApi.h"
#include "Execution/HostLibrary.h"
#include "ParallelDevice/Support/Files.h"

namespace pd::runtime::sim {

/// What the simulator borrows from the runtime. Copies of its own would not do:
/// one signal handler must know all temporary files.
struct Services {
  decltype(&HostLibrary::open) openLibrary;
  decltype(&HostLibrary::find) findSymbol;
  decltype(&runtime::getCombiner) getCombiner;
  decltype(&pd::readFile) readFile;
  decltype(&pd::writeFile) writeFile;
};

extern const Services runtimeServices;

/// The simulator's stand-ins for NVIDIA's libraries. Fails without its module.
Result<const cuda::Api *> loadApi();

/// The module's one function. It gives null for another release's runtime.
extern "C" const cuda::Api *pdevGetSimulator(const char *version,
                                             const Services *services);

} // namespace pd::runtime::sim

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_SIMULATOR_H
