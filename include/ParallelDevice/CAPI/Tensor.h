//===- Tensor.h - Tensors and variables -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CAPI_TENSOR_H
#define PARALLELDEVICE_CAPI_TENSOR_H

#include "ParallelDevice/CAPI/Context.h"

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

PDEV_BEGIN_C

typedef enum pdev_element_type_t {
  /// One byte, 0 or 1.
  PDEV_BOOL = 0,
  PDEV_I8 = 1,
  PDEV_I16 = 2,
  PDEV_I32 = 3,
  PDEV_I64 = 4,
  PDEV_U8 = 5,
  PDEV_U16 = 6,
  PDEV_U32 = 7,
  PDEV_U64 = 8,
  PDEV_F16 = 9,
  PDEV_BF16 = 10,
  PDEV_F32 = 11,
  PDEV_F64 = 12,
  /// These are since version 2. The real part comes before the imaginary one.
  PDEV_C64 = 13,
  PDEV_C128 = 14,
  PDEV_F8E4M3FN = 15,
  PDEV_F8E5M2 = 16,
  PDEV_F8E4M3FNUZ = 17,
  PDEV_F8E5M2FNUZ = 18,
  PDEV_F8E4M3 = 19,
  PDEV_F8E3M4 = 20,
  PDEV_F8E4M3B11FNUZ = 21,
  PDEV_F8E8M0FNU = 22,
  /// In the low bits of a byte each.
  PDEV_F4E2M1FN = 23,
  PDEV_I4 = 24,
  PDEV_U4 = 25,
  PDEV_I2 = 26,
  PDEV_U2 = 27,
  /// From a file in which NumPy has saved one of those from `PDEV_F8E4M3FN` on,
  /// without its name.
  PDEV_BYTE = 28
} pdev_element_type_t;

#define PDEV_MAX_RANK 32

/// A rank or a size that is not known is -1.
typedef struct pdev_shape_t {
  int32_t rank;
  int64_t dims[PDEV_MAX_RANK];
} pdev_shape_t;

/// A handle on a value. On a parallel device, each component has a value of its
/// own, unless the tensor is global: one value in pieces, as a sharded program
/// gives. Only a variable ever changes.
///
/// A function that needs the result of an asynchronous call waits for it, and
/// gives the call's error. One that needs the value of a variable waits for the
/// context's earlier calls. `pdev_tensor_read` does both within limits.
typedef struct pdev_tensor_t pdev_tensor_t;

/// Copies `bytes` of row-major `data`, on a parallel device to each component.
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_create(const pdev_device_t *device, pdev_element_type_t type,
                   const int64_t *dims, size_t rank, const void *data,
                   size_t bytes, pdev_tensor_t **out_tensor);

/// A second handle on the same storage.
PDEV_CHECKED_API pdev_status_t *pdev_tensor_share(const pdev_tensor_t *tensor,
                                                  pdev_tensor_t **out_tensor);
PDEV_API void pdev_tensor_release(pdev_tensor_t *tensor);
/// Promises that the memory which the tensor borrows will not change. Without
/// that, a call prepares such a weight anew each time. Since version 2.
PDEV_CHECKED_API pdev_status_t *pdev_tensor_freeze(const pdev_tensor_t *tensor);

PDEV_API pdev_element_type_t
pdev_tensor_get_element_type(const pdev_tensor_t *tensor);
PDEV_API bool pdev_tensor_is_variable(const pdev_tensor_t *tensor);
PDEV_API bool pdev_tensor_is_global(const pdev_tensor_t *tensor);
PDEV_API const pdev_device_t *
pdev_tensor_get_device(const pdev_tensor_t *tensor);
/// The device whose memory it is in: its own, or the one that its own wraps.
PDEV_API const pdev_device_t *
pdev_tensor_get_backing_device(const pdev_tensor_t *tensor);

/// What the components differ in is unknown.
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_get_shape(const pdev_tensor_t *tensor, pdev_shape_t *shape);

/// As `--input-type` takes it: `8x4xf32`, or a list if the components differ.
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_describe_type(const pdev_tensor_t *tensor, char **out_text);

/// The type, the device, and up to 64 elements of each of the first 16 pieces.
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_describe(const pdev_tensor_t *tensor, char **out_text);

/// `bytes` must be the exact size. A parallel tensor must be unpacked first,
/// unless it is global.
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_copy_to_host(const pdev_tensor_t *tensor, void *data, size_t bytes);

/// Gives new storage. Between parallel devices of one size, each component goes
/// to its counterpart; any other tensor goes to every component.
PDEV_CHECKED_API pdev_status_t *
pdev_tensor_copy_to_device(const pdev_tensor_t *tensor,
                           const pdev_device_t *device,
                           pdev_tensor_t **out_tensor);

/// The same, but it shares the storage where it can.
PDEV_CHECKED_API pdev_status_t *pdev_broadcast(const pdev_tensor_t *tensor,
                                               const pdev_device_t *device,
                                               pdev_tensor_t **out_tensor);

/// Takes a tensor for each component, of one element type and any shapes, and
/// moves it there. With a NULL `device` nothing moves, and the result is on a
/// `COMPOSITE` device. Variables that need not move give a variable that shares
/// their storage.
PDEV_CHECKED_API pdev_status_t *pdev_pack(const pdev_device_t *device,
                                          pdev_tensor_t *const *tensors,
                                          size_t count,
                                          pdev_tensor_t **out_tensor);

/// `count` is the number of components of the tensor's device. They share its
/// storage. For a global tensor, they are its pieces.
PDEV_CHECKED_API pdev_status_t *pdev_unpack(const pdev_tensor_t *tensor,
                                            pdev_tensor_t **out_tensors,
                                            size_t count);

/// On each component of a parallel device, its position as a scalar `i32`.
PDEV_CHECKED_API pdev_status_t *pdev_device_ids(const pdev_device_t *device,
                                                pdev_tensor_t **out_tensor);

/// A value that is there and will not change: a copy of a variable, or any
/// other tensor itself.
PDEV_CHECKED_API pdev_status_t *pdev_tensor_read(const pdev_tensor_t *tensor,
                                                 const pdev_limits_t *limits,
                                                 pdev_tensor_t **out_tensor);

/// A variable that starts as a copy of `value`, on its device.
PDEV_CHECKED_API pdev_status_t *
pdev_variable_create(const pdev_tensor_t *value, pdev_tensor_t **out_variable);

/// `value` is moved as by `pdev_broadcast`, and must have the variable's type.
PDEV_CHECKED_API pdev_status_t *
pdev_variable_assign(pdev_tensor_t *variable, const pdev_tensor_t *value,
                     const pdev_limits_t *limits);

/// Writes one `.npz` file, or leaves the old one. A global tensor is saved
/// whole, and so is a parallel one whose components are equal. If any is on a
/// task's device, all tasks call it, and the first one writes.
PDEV_CHECKED_API pdev_status_t *pdev_save(const char *path,
                                          const char *const *names,
                                          pdev_tensor_t *const *tensors,
                                          size_t count);

/// Puts the saved values on `device`; to give one to a variable of any layout,
/// assign it. One whose components differed needs a device with as many leaves.
PDEV_CHECKED_API pdev_status_t *pdev_restore(const pdev_device_t *device,
                                             const char *path,
                                             const char *const *names,
                                             pdev_tensor_t **out_tensors,
                                             size_t count);

PDEV_END_C

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_CAPI_TENSOR_H
