//===- CudaApi.cpp - Loads NVIDIA's libraries on demand -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/GPU/CudaApi.h"

#include "ParallelDevice/Support/Strings.h"

#include <dlfcn.h>

using namespace pd;
using namespace pd::runtime;
using namespace pd::runtime::cuda;

namespace {
/// It stays loaded.
struct Library {
  explicit Library(std::initializer_list<const char *> names) {
    for (const char *name : names)
      if (!handle)
        handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
      problem = dlerror();
  }

  template <typename Function>
  void find(Function *&function, const char *symbol) {
    function =
        reinterpret_cast<Function *>(handle ? dlsym(handle, symbol) : nullptr);
    if (!function && problem.empty())
      problem = strCat("it is too old to have ", symbol);
  }

  void *handle = nullptr;
  std::string problem;
};
} // namespace

#define FIND(name, symbol, ...) library.find(table.name, #symbol);

static const Blas *getBlas() {
  static const Blas *const loaded = [] {
    static Blas table;
    Library library({"libcublas.so.13", "libcublas.so.12", "libcublas.so.11"});
    PDEV_CUBLAS_FUNCTIONS(FIND)
    return library.problem.empty() ? &table : nullptr;
  }();
  return loaded;
}

static const Nccl *getNccl() {
  static const Nccl *const loaded = [] {
    static Nccl table;
    Library library({"libnccl.so.2"});
    PDEV_NCCL_FUNCTIONS(FIND)
    return library.problem.empty() ? &table : nullptr;
  }();
  return loaded;
}

Result<const Api *> cuda::loadApi() {
  static const Result<const Api *> loaded = []() -> Result<const Api *> {
    static Driver table;
    static const Api api{table, getBlas, getNccl, /*isSimulated=*/false};
    Library library({"libcuda.so.1"});
    PDEV_CUDA_DRIVER_FUNCTIONS(FIND)
    if (library.problem.empty())
      return &api;
    return Error{ErrorCode::NotFound,
                 "NVIDIA's driver cannot be loaded: " + library.problem};
  }();
  return loaded;
}
