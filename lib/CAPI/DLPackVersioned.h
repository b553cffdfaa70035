//===- DLPackVersioned.h - DLPack 1.x, with an older dlpack.h too ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CAPI_DLPACKVERSIONED_H
#define PARALLELDEVICE_LIB_CAPI_DLPACKVERSIONED_H

#include <dlpack/dlpack.h>

// NOLINTBEGIN(readability-identifier-naming)
#ifndef DLPACK_MAJOR_VERSION
/// The layout of version 1. Every later one starts with the same three fields.
struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif
// NOLINTEND(readability-identifier-naming)

namespace pd::dlpack {

inline constexpr uint32_t majorVersion = 1;
inline constexpr uint8_t boolCode = 6;
inline constexpr uint64_t readOnlyFlag = 1, copiedFlag = 2;

} // namespace pd::dlpack

#endif // PARALLELDEVICE_LIB_CAPI_DLPACKVERSIONED_H
