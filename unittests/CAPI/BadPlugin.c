//===- BadPlugin.c - A plugin from a later release ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/PluginABI.h"

const pdev_plugin_t pdev_plugin = {PDEV_PLUGIN_ABI_VERSION + 1, NULL};
