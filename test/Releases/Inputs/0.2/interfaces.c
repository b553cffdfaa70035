//===- interfaces.c - What release 0.2 added to the C interfaces ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/DeviceABI.h"
#include "ParallelDevice/pdev.h"

#include <stddef.h>

#define AT(type, field, offset)                                                \
  _Static_assert(offsetof(type, field) == (offset), #field)

pdev_status_t *pdev_executable_place_tensor(const pdev_executable_t *, size_t,
                                            const pdev_tensor_t *,
                                            pdev_tensor_t **);
pdev_status_t *pdev_executable_describe_layout(const pdev_executable_t *,
                                               size_t, char **);
const char *pdev_executable_get_report(const pdev_executable_t *, const char *);
pdev_status_t *pdev_context_resynchronize(pdev_context_t *);

AT(pdev_parameter_t, is_written, 6);
AT(pdev_services_t, commit, 40);
AT(pdev_services_t, deal, 48);
AT(pdev_services_t, sort, 56);
AT(pdev_order_t, axis, 0);
AT(pdev_order_t, is_descending, 4);
AT(pdev_order_t, is_unsigned, 8);
pdev_status_t *pdev_tensor_freeze(const pdev_tensor_t *);
AT(pdev_device_table_t, trim, 144);

pdev_status_t *pdev_source_get_ir(pdev_context_t *, const pdev_source_t *,
                                  const char *, const pdev_limits_t *, char **);
pdev_status_t *pdev_source_export(pdev_context_t *, const pdev_source_t *,
                                  pdev_tensor_t *const *, size_t, const char *,
                                  const pdev_limits_t *);
pdev_status_t *pdev_execute_traced(const pdev_executable_t *,
                                   pdev_tensor_t *const *, size_t,
                                   const pdev_limits_t *, pdev_tensor_t **,
                                   size_t, char **);
AT(pdev_services_t, print, 64);
AT(pdev_services_t, call_host, 72);
