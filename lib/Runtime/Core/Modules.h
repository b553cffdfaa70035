//===- Modules.h - Parts of the runtime that load on demand ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A module is a shared library that is built and installed with the runtime,
// and that most programs never need. Unlike a plugin's, its interface is
// private, so both must be of the same release.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CORE_MODULES_H
#define PARALLELDEVICE_LIB_RUNTIME_CORE_MODULES_H

#include "ParallelDevice/Support/Result.h"

#include <functional>

namespace pd::runtime {

struct RuntimeModule {
  /// Finds the file beside the runtime, loads it for good, and returns what its
  /// entry point gives. That takes the runtime's release and then `arguments`,
  /// and gives null if it is of another release.
  template <typename Interface, typename... Arguments>
  Result<Interface *> load(Arguments... arguments) const {
    using Entry = Interface *(*)(const char *, Arguments...);
    Interface *loaded = nullptr;
    Status status = open([&](void *entry, const char *release) {
      loaded = reinterpret_cast<Entry>(entry)(release, arguments...);
      return loaded != nullptr;
    });
    return status ? Result<Interface *>(loaded) : status.error();
  }

  /// What errors call it.
  const char *title;
  const char *fileName, *entryName;
  /// The environment variable that names another file.
  const char *variable;
  /// How to get the file if it is missing.
  const char *remedy;
  /// Whether libraries that are loaded later see its symbols.
  bool isGlobal = false;

private:
  Status open(const std::function<bool(void *, const char *)> &enter) const;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CORE_MODULES_H
