//===- Weights.h - Finding the arguments that do not change ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_PJRT_WEIGHTS_H
#define PARALLELDEVICE_LIB_PJRT_WEIGHTS_H

#include "ParallelDevice/Runtime/Execution/Executable.h"

namespace pd::pjrt {

struct Source;

/// JAX does not say which arguments are weights. Once some have been the same
/// for a few calls, this compiles the program again to keep them packed.
class WeightWatcher {
public:
  /// The version for this call, or null for the plain one.
  const runtime::Executable *
  choose(const Source &source, const pdx::File &file,
         std::span<const runtime::ParallelTensor> arguments,
         const runtime::Limits &limits);

private:
  struct History {
    uint64_t version = 0;
    /// How many calls in a row have had it.
    unsigned calls = 0;
  };

  std::vector<History> histories;
  std::vector<uint32_t> weights;
  std::optional<runtime::Executable> packing;
  /// `misses` counts the calls in a row that `packing` did not fit.
  unsigned compilesLeft = 3, misses = 0;
};

} // namespace pd::pjrt

#endif // PARALLELDEVICE_LIB_PJRT_WEIGHTS_H
