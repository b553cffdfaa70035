//===- Plugins.h - The device plugins of a context ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CORE_PLUGINS_H
#define PARALLELDEVICE_LIB_RUNTIME_CORE_PLUGINS_H

#include "ParallelDevice/Runtime/Core/Context.h"

#include <map>
#include <mutex>

namespace pd::runtime {

/// A library stays loaded for good, since tensors may outlive their context.
class Plugins {
public:
  Status load(const Context &context, const std::string &path);
  Status loadFromEnvironment(const Context &context);

  /// Each `NAME.compiler.so` that lies beside a loaded `NAME.so`.
  std::vector<std::string> getCompilerPlugins();

private:
  std::mutex mutex;
  /// By the handle of the library: how its loading ended.
  std::map<void *, Status> loaded;
  std::vector<std::string> compilerPlugins;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CORE_PLUGINS_H
