//===- LoadMpi.cpp - Finds the back end -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/Mpi.h"
#include "ParallelDevice/Support/Strings.h"

#include <cstdlib>
#include <dlfcn.h>
#include <filesystem>
#include <mutex>

using namespace pd;
using namespace pd::runtime;

namespace fs = std::filesystem;

static Result<fs::path> findBackEnd() {
  if (const char *path = std::getenv("PDEV_MPI_BACK_END"); path && *path)
    return fs::path(path);
  std::error_code error;
  fs::path self = fs::read_symlink("/proc/self/exe", error);
  if (Dl_info library;
      dladdr(reinterpret_cast<void *>(findBackEnd), &library) &&
      std::string_view(library.dli_fname).find(".so") != std::string_view::npos)
    self = library.dli_fname;
  // In a wheel, the tools are one folder below it.
  for (const char *folder : {".", "../" PDEV_LIBRARY_FOLDER, "../lib", ".."})
    if (fs::path file = self.parent_path() / folder / "libpdev_mpi.so";
        fs::exists(file, error))
      return file;
  return Error{ErrorCode::NotFound, "cannot find libpdev_mpi.so; install MPI's "
                                    "headers and build again, or name "
                                    "it in PDEV_MPI_BACK_END"};
}

static Result<Mpi *> openBackEnd() {
  Result<fs::path> path = findBackEnd();
  if (!path)
    return path.error();
  // MPI's own plugins look for its symbols globally.
  void *library = dlopen(path->c_str(), RTLD_NOW | RTLD_GLOBAL);
  void *entry = library ? dlsym(library, "pdevGetMpi") : nullptr;
  if (!entry)
    return Error{ErrorCode::NotFound, strCat("cannot load MPI: ", dlerror())};
  if (Mpi *mpi = reinterpret_cast<decltype(&pdevGetMpi)>(entry)(PDEV_VERSION))
    return mpi;
  return Error{ErrorCode::Unsupported,
               quote(path->string()) + " is not of release " PDEV_VERSION};
}

Result<Mpi *> Mpi::load(void (*onFinalize)()) {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  Result<Mpi *> mpi = openBackEnd();
  if (const char *problem = mpi ? (*mpi)->start(onFinalize) : nullptr)
    return Error{ErrorCode::Unsupported, problem};
  return mpi;
}
