//===- Op.h - One TensorFlow op at a time ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CAPI_OP_H
#define PARALLELDEVICE_CAPI_OP_H

#include "ParallelDevice/CAPI/Tensor.h"

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

PDEV_BEGIN_C

/// A name and attributes, as in `tf.raw_ops`. It can be executed many times.
typedef struct pdev_op_t pdev_op_t;

PDEV_CHECKED_API pdev_status_t *
pdev_op_create(pdev_context_t *context, const char *name, pdev_op_t **out_op);
PDEV_API void pdev_op_release(pdev_op_t *op);

PDEV_CHECKED_API pdev_status_t *pdev_op_set_bool(pdev_op_t *op,
                                                 const char *name, bool value);
PDEV_CHECKED_API pdev_status_t *pdev_op_set_int(pdev_op_t *op, const char *name,
                                                int64_t value);
PDEV_CHECKED_API pdev_status_t *
pdev_op_set_float(pdev_op_t *op, const char *name, float value);
PDEV_CHECKED_API pdev_status_t *
pdev_op_set_string(pdev_op_t *op, const char *name, const char *value);
PDEV_CHECKED_API pdev_status_t *
pdev_op_set_type(pdev_op_t *op, const char *name, pdev_element_type_t value);
PDEV_CHECKED_API pdev_status_t *pdev_op_set_shape(pdev_op_t *op,
                                                  const char *name,
                                                  const int64_t *dims,
                                                  size_t rank);
PDEV_CHECKED_API pdev_status_t *pdev_op_set_ints(pdev_op_t *op,
                                                 const char *name,
                                                 const int64_t *values,
                                                 size_t count);
PDEV_CHECKED_API pdev_status_t *pdev_op_set_floats(pdev_op_t *op,
                                                   const char *name,
                                                   const float *values,
                                                   size_t count);

/// Runs the op on `device`, and on a parallel one once on each component. With
/// a NULL `device` it follows its inputs. A variable stands for a resource.
///
/// The op is compiled, through the compile cache, for each new set of input
/// types, and for each new value of an input such as an axis or a permutation.
/// The caller owns the `*result_count` tensors, and `*out_results` itself.
PDEV_CHECKED_API pdev_status_t *
pdev_op_execute(const pdev_op_t *op, const pdev_device_t *device,
                pdev_tensor_t *const *inputs, size_t input_count,
                const pdev_limits_t *limits, pdev_tensor_t ***out_results,
                size_t *result_count);

/// Releases the list, and those of its `count` entries that are not NULL.
PDEV_API void pdev_tensor_list_release(pdev_tensor_t **tensors, size_t count);

PDEV_END_C

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_CAPI_OP_H
