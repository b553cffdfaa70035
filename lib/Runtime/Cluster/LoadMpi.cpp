//===- LoadMpi.cpp - Finds the back end -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/Mpi.h"
#include "Core/Modules.h"

#include <mutex>

using namespace pd;
using namespace pd::runtime;

static constexpr RuntimeModule mpiModule = {
    .title = "MPI",
    .fileName = "libpdev_mpi.so",
    .entryName = "pdevGetMpi",
    .variable = "PDEV_MPI_BACK_END",
    .remedy = "install MPI's headers and build again",
    // MPI's own plugins look for its symbols globally.
    .isGlobal = true};

Result<Mpi *> Mpi::load(void (*onFinalize)()) {
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  Result<Mpi *> mpi = mpiModule.load<Mpi>();
  if (const char *problem = mpi ? (*mpi)->start(onFinalize) : nullptr)
    return Error{ErrorCode::Unsupported, problem};
  return mpi;
}
