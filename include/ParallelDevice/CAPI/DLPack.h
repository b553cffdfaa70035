//===- DLPack.h - Tensors to and from other libraries ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CAPI_DLPACK_H
#define PARALLELDEVICE_CAPI_DLPACK_H

#include "ParallelDevice/CAPI/Tensor.h"

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

PDEV_BEGIN_C

// From dlpack.h; the second is in its versions from 1.0 on.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/// Owns `managed`, and calls its deleter exactly once: before it returns if it
/// fails or copies, and else on the thread that drops the last use.
///
/// It copies unless the elements are dense, row-major, aligned to their size
/// (on a GPU to 16 bytes), and in memory that `device` works in. The producer
/// must not change them while they are shared. Its work on them must be done,
/// or be in CUDA's legacy default stream.
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_from_dlpack(const pdev_device_t *device,
                        struct DLManagedTensor *managed,
                        pdev_tensor_t **out_tensor);
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_from_dlpack_versioned(const pdev_device_t *device,
                                  struct DLManagedTensorVersioned *managed,
                                  pdev_tensor_t **out_tensor);

/// The caller must call the deleter once. It shares the memory of a CPU or a
/// GPU, where no work is pending, and the consumer must not write there. A
/// variable gives a copy. A parallel tensor must be unpacked first; a global
/// one is joined on the host.
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_to_dlpack(const pdev_tensor_t *tensor,
                      struct DLManagedTensor **out_managed);

/// The same, marked as read-only. With `copy`, it is a writable copy.
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_to_dlpack_versioned(const pdev_tensor_t *tensor, bool copy,
                                struct DLManagedTensorVersioned **out_managed);

PDEV_END_C

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_CAPI_DLPACK_H
