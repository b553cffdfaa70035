//===- Simulator.cpp - Loads the simulator on demand ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/Simulator.h"

#include "Core/Modules.h"
#include <atomic>

using namespace pd;
using namespace pd::runtime;

const sim::Services sim::runtimeServices = {
    HostLibrary::open, &HostLibrary::find, getCombiner, readFile, writeFile};

static std::atomic<const cuda::Api *> loadedSimulator;

Result<const cuda::Api *> sim::loadApi() {
  static constexpr RuntimeModule module = {
      .title = "the GPU simulator",
      .fileName = "libpdev_simgpu.so",
      .entryName = "pdevGetSimulator",
      .variable = "PDEV_SIMGPU_BACK_END",
      .remedy = "copy it from the lib folder of a build or an installation"};
  Result<const cuda::Api *> api =
      module.load<const cuda::Api>(&runtimeServices);
  if (api)
    loadedSimulator = *api;
  return api;
}

std::optional<SimulatorCounts> runtime::getSimulatorCounts() {
  const cuda::Api *api = loadedSimulator;
  return api ? std::optional(api->getCounts()) : std::nullopt;
}
