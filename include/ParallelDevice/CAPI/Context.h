//===- Context.h - Contexts and their devices -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CAPI_CONTEXT_H
#define PARALLELDEVICE_CAPI_CONTEXT_H

#include "ParallelDevice/CAPI/Base.h"
#include "ParallelDevice/Runtime/DeviceABI.h"

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

PDEV_BEGIN_C

/// Devices, their threads, and a queue: the calls of one context run one at a
/// time, in the order in which they came.
typedef struct pdev_context_t pdev_context_t;

/// It belongs to its context, and is valid while any object of that exists.
typedef struct pdev_device_t pdev_device_t;

typedef struct pdev_context_options_t {
  size_t size;
  /// With 0, `CPU:0` to `CPU:4095` exist, and the list of devices shows one for
  /// each core and those that have been used.
  size_t cpu_device_count;
  /// The threads that the devices of a call divide. 0 for one on each core.
  size_t thread_count;
  /// The memory policy of each GPU. With 0 its pool grows on demand, and else
  /// up to this many bytes. cuBLAS and NCCL take theirs outside it.
  size_t gpu_memory_limit;
  /// With this many asynchronous calls unfinished, the next one blocks. 0
  /// for 64.
  size_t in_flight_limit;
  /// With NULL, pd-compile is looked for beside the program, in the library's
  /// installation, and on `PATH`.
  const char *compiler_path;
} pdev_context_options_t;

/// `options` may be NULL. Loads the plugins of `PDEV_PLUGIN_PATH`.
PDEV_CHECKED_API pdev_status_t *
pdev_context_create(const pdev_context_options_t *options,
                    pdev_context_t **out_context);

/// Cancels the asynchronous calls that are unfinished, and waits for them.
PDEV_API void pdev_context_release(pdev_context_t *context);

/// Fills up to `capacity` entries, and sets `*count` to the number of devices.
PDEV_CHECKED_API pdev_status_t *
pdev_context_list_devices(pdev_context_t *context,
                          const pdev_device_t **devices, size_t capacity,
                          size_t *count);

/// `name` is in any of TensorFlow's spellings.
PDEV_CHECKED_API pdev_status_t *
pdev_context_find_device(pdev_context_t *context, const char *name,
                         const pdev_device_t **device);

/// Whether one of the functions below, or a plugin, has added `name`.
PDEV_API bool pdev_context_is_custom_device(pdev_context_t *context,
                                            const char *name);

// The name of a new device has a type and an index. It must be free, and not of
// the type CPU, GPU, SIMGPU or COMPOSITE. `device` may be NULL.

/// Copies `table`, and owns `state`: `destroy` is called on failure too. The
/// table's entries must not call back into this context.
PDEV_CHECKED_API pdev_status_t *
pdev_context_add_device(pdev_context_t *context, const char *name,
                        const pdev_device_table_t *table, void *state,
                        const pdev_device_t **device);

/// Components may repeat, and may be parallel themselves. With a NULL `name`,
/// it is the next free `CUSTOM:n`.
PDEV_CHECKED_API pdev_status_t *
pdev_context_add_parallel_device(pdev_context_t *context, const char *name,
                                 const pdev_device_t *const *components,
                                 size_t count, const pdev_device_t **device);

/// Any threads may call it at the same time. It must not call into the context.
typedef void (*pdev_log_function_t)(void *user_data, const char *line);

/// Does what `wrapped` does, and logs each allocation, copy, program and
/// collective. With a NULL `name`, it is the next free `LOG:n`; with a NULL
/// `log`, it writes to standard error. `user_data` must outlive all the
/// context's objects.
PDEV_CHECKED_API pdev_status_t *pdev_context_add_logging_device(
    pdev_context_t *context, const char *name, const pdev_device_t *wrapped,
    pdev_log_function_t log, void *user_data, const pdev_device_t **device);

/// Adds the devices of a shared library that follows PluginABI.h. It is native
/// code, and stays loaded. Loading it again does nothing.
PDEV_CHECKED_API pdev_status_t *
pdev_context_load_plugin(pdev_context_t *context, const char *path);

/// The complete name.
PDEV_API const char *pdev_device_get_name(const pdev_device_t *device);
/// 0 unless the device is parallel.
PDEV_API size_t pdev_device_get_component_count(const pdev_device_t *device);
/// NULL beyond the last.
PDEV_API const pdev_device_t *
pdev_device_get_component(const pdev_device_t *device, size_t index);

PDEV_END_C

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_CAPI_CONTEXT_H
