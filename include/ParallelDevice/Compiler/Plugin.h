//===- Plugin.h - Passes for one type of device ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_COMPILER_PLUGIN_H
#define PARALLELDEVICE_COMPILER_PLUGIN_H

#include "mlir/Pass/PassManager.h"
#include "llvm/Config/llvm-config.h"

#include <cstdint>
#include <functional>

#define PDEV_COMPILER_PLUGIN_ABI_VERSION 1

namespace mlir::pdev {

/// What a compiler plugin adds its passes to.
class DevicePassRegistry {
public:
  /// `build` adds passes on `func.func`. They run on the program of each device
  /// of `type`, while that is linalg on tensors, and must keep its signature.
  virtual void addPasses(StringRef type,
                         std::function<void(OpPassManager &)> build) = 0;

protected:
  ~DevicePassRegistry() = default;
};

struct CompilerPluginInfo {
  /// These two come first in every version.
  uint32_t abiVersion = PDEV_COMPILER_PLUGIN_ABI_VERSION;
  uint32_t llvmVersion = LLVM_VERSION_MAJOR;
  void (*registerPasses)(DevicePassRegistry &registry) = nullptr;
};

} // namespace mlir::pdev

/// A compiler plugin is a shared library that defines this.
extern "C" [[gnu::visibility(
    "default")]] const mlir::pdev::CompilerPluginInfo pdevCompilerPlugin;

#endif // PARALLELDEVICE_COMPILER_PLUGIN_H
