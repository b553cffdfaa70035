//===- Npy.h - NumPy's array files ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_NPY_H
#define PARALLELDEVICE_SUPPORT_NPY_H

#include "ParallelDevice/Support/Result.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <string>

namespace pd {

/// Reads the header alone. Errors name the file.
Result<TensorSpec> readNpyType(const std::string &path);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_NPY_H
