//===- SplitRule.h - How a dimension is split -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_SPLITRULE_H
#define PARALLELDEVICE_SUPPORT_SPLITRULE_H

#include <algorithm>
#include <cstdint>

namespace pd {

/// Consecutive indices of one dimension.
struct Interval {
  int64_t offset = 0;
  int64_t size = 0;

  bool operator==(const Interval &) const = default;
};

/// Part `index` of `whole` cut into `count` parts of whole blocks. With `n`
/// blocks, the first `n mod count` parts get one block more. `block` divides
/// the size.
constexpr Interval splitInterval(Interval whole, int64_t count, int64_t index,
                                 int64_t block = 1) {
  int64_t blocks = whole.size / block;
  int64_t least = blocks / count;
  int64_t larger = blocks % count;
  return {whole.offset + (index * least + std::min(index, larger)) * block,
          (least + (index < larger ? 1 : 0)) * block};
}

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_SPLITRULE_H
