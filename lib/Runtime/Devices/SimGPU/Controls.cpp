//===- Controls.cpp - Faults on request, and counts of the work -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/SimGPU/Controls.h"
#include "Devices/GPU/CudaApi.h"
#include "Devices/SimGPU/Memory.h"
#include "ParallelDevice/Support/CommandLine.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>
#include <cstdlib>

using namespace pd;
using namespace pd::runtime;
using namespace pd::runtime::sim;

Counters sim::counters;

bool sim::happens(Mishap mishap) {
  static constexpr std::array names = {
      "context",   "allocation",   "capture",  "no-peers",
      "no-cublas", "cublas-start", "gemm",     "epilogue",
      "relu-nan",  "nccl-start",   "nccl-hang"};
  const char *list = std::getenv("PDEV_SIMGPU_FAULTS");
  bool isNamed = false;
  for (const std::string &name : splitList(list ? list : "")) {
    if (!name.empty() && std::ranges::count(names, name) == 0)
      throw Fault{cuda::invalidValue,
                  "PDEV_SIMGPU_FAULTS has no fault " + quote(name)};
    isNamed |= name == names[static_cast<size_t>(mishap)];
  }
  return isNamed;
}
