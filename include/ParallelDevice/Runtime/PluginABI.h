//===- PluginABI.h - Devices in a shared library --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This header is C. A plugin needs to link no library of ours.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_PLUGINABI_H
#define PARALLELDEVICE_RUNTIME_PLUGINABI_H

#include "ParallelDevice/Runtime/DeviceABI.h"

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

#ifdef __cplusplus
extern "C" {
#endif

/// It covers this header, DeviceABI.h and ProgramABI.h. New entries at the end
/// of a table with a size do not change it.
#define PDEV_PLUGIN_ABI_VERSION 1

typedef struct pdev_plugin_host_t pdev_plugin_host_t;

/// The context that is loading the plugin. It is valid during `initialize`.
struct pdev_plugin_host_t {
  size_t size;
  /// As `pdev_context_add_device`. If it fails, so does the loading.
  pdev_device_error_t (*add_device)(pdev_plugin_host_t *host, const char *name,
                                    const pdev_device_table_t *table,
                                    void *state);
};

typedef struct pdev_plugin_t {
  /// PDEV_PLUGIN_ABI_VERSION. It comes first in every version.
  uint32_t abi_version;
  /// Called once for each context that loads the plugin.
  pdev_device_error_t (*initialize)(pdev_plugin_host_t *host);
} pdev_plugin_t;

/// A plugin defines this.
__attribute__((visibility("default"))) extern const pdev_plugin_t pdev_plugin;

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_RUNTIME_PLUGINABI_H
