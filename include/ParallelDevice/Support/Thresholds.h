//===- Thresholds.h - Sizes that the compiler and the runtime share -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_THRESHOLDS_H
#define PARALLELDEVICE_SUPPORT_THRESHOLDS_H

#include <cstdint>

namespace pd {

/// An all-reduce with up to this much input is faster if each device computes
/// the whole result, and so has it in its own cache. That needs a second
/// buffer, so the compiler puts only larger ones in place.
inline constexpr int64_t smallAllReduceBytes = 64 << 10;

/// A larger value is sent straight into the memory that its receiver computes
/// with. For a smaller one, a second copy costs less than allocating that.
inline constexpr int64_t smallSendBytes = 4 << 10;

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_THRESHOLDS_H
