//===- Modules.cpp - Parts of the runtime that load on demand -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core/Modules.h"

#include "ParallelDevice/Support/Strings.h"

#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>

using namespace pd;
using namespace pd::runtime;

namespace fs = std::filesystem;

static Result<fs::path> findModule(const RuntimeModule &module) {
  if (const char *path = std::getenv(module.variable); path && *path)
    return fs::path(path);
  std::error_code error;
  fs::path self = fs::read_symlink("/proc/self/exe", error);
  if (Dl_info library;
      dladdr(reinterpret_cast<void *>(findModule), &library) &&
      std::string_view(library.dli_fname).find(".so") != std::string_view::npos)
    self = library.dli_fname;
  // In a wheel, the tools are one folder below it.
  for (const char *folder : {".", "../" PDEV_LIBRARY_FOLDER, "../lib", ".."})
    if (fs::path file = self.parent_path() / folder / module.fileName;
        fs::exists(file, error))
      return file;
  return Error{ErrorCode::NotFound,
               strCat("cannot find ", module.fileName, "; ", module.remedy,
                      ", or name it in ", module.variable)};
}

Status RuntimeModule::open(
    const std::function<bool(void *, const char *)> &enter) const {
  Result<fs::path> path = findModule(*this);
  if (!path)
    return path.error();
  void *library =
      dlopen(path->c_str(), RTLD_NOW | (isGlobal ? RTLD_GLOBAL : RTLD_LOCAL));
  void *entry = library ? dlsym(library, entryName) : nullptr;
  if (!entry)
    return Error{ErrorCode::NotFound,
                 strCat("cannot load ", title, ": ", dlerror())};
  if (!enter(entry, PDEV_VERSION))
    return Error{ErrorCode::Unsupported,
                 quote(path->string()) + " is not of release " PDEV_VERSION};
  return {};
}
