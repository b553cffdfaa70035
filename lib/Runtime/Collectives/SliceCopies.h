//===- SliceCopies.h - What a collective copies ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_SLICECOPIES_H
#define PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_SLICECOPIES_H

#include "ParallelDevice/Runtime/DeviceABI.h"
#include "ParallelDevice/Support/BoxCopy.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <functional>
#include <numeric>

namespace pd::runtime {

inline std::span<const int64_t> getShape(const pdev_buffer_t &buffer) {
  return {buffer.dims, static_cast<size_t>(buffer.rank)};
}

inline int64_t getWidth(const pdev_buffer_t &buffer) {
  return getByteWidth(static_cast<ElementType>(buffer.element_type));
}

/// The size of the dimensions from `firstDim` on.
inline int64_t getBytes(const pdev_buffer_t &buffer, int32_t firstDim = 0) {
  return std::accumulate(buffer.dims + firstDim, buffer.dims + buffer.rank,
                         getWidth(buffer), std::multiplies());
}

inline char *getAddress(const pdev_buffer_t &buffer, int64_t offset) {
  return static_cast<char *>(buffer.data) + offset;
}

/// Part of an input that goes to the output.
struct SliceCopy {
  const pdev_buffer_t &input;
  /// The input's rank.
  int32_t source;
  BoxOrigin to, from;
  std::span<const int64_t> shape;
};

/// For an all-gather, an all-to-all or a fetch, in the order of the ranks.
void forEachSliceCopy(const pdev_collective_t &collective,
                      const std::function<void(const SliceCopy &)> &copy);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_COLLECTIVES_SLICECOPIES_H
