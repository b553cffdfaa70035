//===- CudaApi.cpp - Loads NVIDIA's libraries on demand -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/CudaApi.h"

#include "ParallelDevice/Support/Strings.h"

#include "ParallelDevice/Support/Nvidia.h"
#include <deque>
#include <dlfcn.h>
#include <link.h>
#include <mutex>
#include <set>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;
using namespace pd::runtime::cuda;

#define FIND(name, symbol, ...) find(table.name, #symbol);
static void findAll(Driver &table, const auto &find) {
  PDEV_CUDA_DRIVER_FUNCTIONS(FIND)
}
static void findAll(Blas &table, const auto &find) {
  PDEV_CUBLAS_FUNCTIONS(FIND)
}
static void findAll(Nccl &table, const auto &find) { PDEV_NCCL_FUNCTIONS(FIND) }
#undef FIND

namespace {
/// Loads the copies of a library one by one, as they are asked for. They stay
/// loaded.
template <typename Table>
class LibrarySearch {
public:
  /// Each name is tried in the system's places, and then in `folders`.
  LibrarySearch(std::initializer_list<const char *> names,
                const std::vector<std::string> &folders) {
    for (const char *name : names) {
      untried.emplace_back(name);
      for (const std::string &folder : folders)
        if (std::string path = strCat(folder, '/', name);
            access(path.c_str(), F_OK) == 0)
          untried.push_back(path);
    }
  }

  Result<Library<Table>> get(size_t choice) {
    std::lock_guard lock(mutex);
    for (; loaded.size() <= choice && !untried.empty(); untried.pop_front())
      load(untried.front());
    if (choice < loaded.size())
      return Library<Table>{&loaded[choice].first, loaded[choice].second};
    return Error{ErrorCode::NotFound, problem};
  }

private:
  void load(const std::string &name) {
    void *handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    // The fault of a file that exists says more than the absence of another.
    if (const char *cause = handle ? nullptr : dlerror();
        cause && (problem.empty() || name.starts_with('/')))
      problem = cause;
    if (!handle || !handles.insert(handle).second)
      return;
    link_map *file = nullptr;
    dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void *>(&file));
    Table table = {};
    const char *missing = nullptr;
    findAll(table,
            [&]<typename Function>(Function *&function, const char *symbol) {
              function = reinterpret_cast<Function *>(dlsym(handle, symbol));
              missing = function ? missing : symbol;
            });
    if (missing)
      problem = strCat(file->l_name, " is too old to have ", missing);
    else
      loaded.emplace_back(table, file->l_name);
  }

  std::mutex mutex;
  std::deque<std::string> untried;
  std::set<void *> handles;
  std::deque<std::pair<Table, std::string>> loaded;
  std::string problem;
};
} // namespace

// A GPU may outlive static objects, so the searches are never destroyed.

Result<Library<Blas>> cuda::findBlas(size_t choice) {
  static auto *search = new LibrarySearch<Blas>(
      {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11"},
      getNvidiaLibraryFolders());
  return search->get(choice);
}

Result<Library<Nccl>> cuda::findNccl() {
  static auto *search =
      new LibrarySearch<Nccl>({"libnccl.so.2"}, getNvidiaLibraryFolders());
  return search->get(0);
}

Result<const Api *> cuda::loadApi() {
  static auto *search = new LibrarySearch<Driver>({"libcuda.so.1"}, {});
  Result<Library<Driver>> driver = search->get(0);
  if (!driver)
    return Error{ErrorCode::NotFound,
                 "NVIDIA's driver cannot be loaded: " + driver.error().message};
  static const Api api{*driver->table, findBlas, findNccl, nullptr,
                       /*isSimulated=*/false};
  return &api;
}
