//===- Nvidia.h - Where NVIDIA's files are --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_NVIDIA_H
#define PARALLELDEVICE_SUPPORT_NVIDIA_H

#include "ParallelDevice/Support/Result.h"

#include <string>
#include <vector>

namespace pd {

/// The folders that may hold cuBLAS or NCCL: those of the CUDA Toolkit and of
/// pip's wheels.
std::vector<std::string> getNvidiaLibraryFolders();

/// The bitcode of a GPU's maths functions. The error lists where it is not.
Result<std::string> findLibdevice();

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_NVIDIA_H
