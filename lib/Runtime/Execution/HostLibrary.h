//===- HostLibrary.h - Loading a .pdx file's native code ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_HOSTLIBRARY_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_HOSTLIBRARY_H

#include "ParallelDevice/Support/Pdx.h"
#include "ParallelDevice/Support/ProgramABI.h"

#include <memory>

namespace pd::runtime {

class HostLibrary {
public:
  /// Refuses code that this host or this runtime could not run.
  static Result<HostLibrary> load(const pdx::Code &code);

  static Result<HostLibrary> open(std::string_view bytes);

  /// Null if there is no such symbol.
  void *find(const char *symbol) const;
  Result<pdev_entry_point_t> lookUp(const std::string &symbol) const;

private:
  explicit HostLibrary(void *handle);

  std::unique_ptr<void, int (*)(void *)> handle;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_HOSTLIBRARY_H
