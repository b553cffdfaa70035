//===- BoxCopy.h - Copying part of a tensor -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_BOXCOPY_H
#define PARALLELDEVICE_SUPPORT_BOXCOPY_H

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace pd {

/// Where a box starts in a dense row-major tensor.
struct BoxOrigin {
  std::span<const int64_t> tensorShape;
  /// Empty for the tensor's first element.
  std::span<const int64_t> offsets = {};
};

/// Copies a box of `shape`, which lies inside both tensors, whose elements have
/// `width` bytes. It allocates nothing.
void copyBox(void *to, BoxOrigin toOrigin, const void *from,
             BoxOrigin fromOrigin, std::span<const int64_t> shape,
             size_t width);

/// Where a box starts in the bytes of its tensor, if it is one run of them.
std::optional<size_t> findRun(BoxOrigin origin, std::span<const int64_t> shape,
                              size_t width);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_BOXCOPY_H
