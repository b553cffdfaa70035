//===- Npy.h - NumPy's array files ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_NPY_H
#define PARALLELDEVICE_SUPPORT_NPY_H

#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/HostTensor.h"
#include "ParallelDevice/Support/Result.h"
#include "ParallelDevice/Support/TensorSpec.h"

#include <string>
#include <string_view>

namespace pd {

/// Converts to row-major order and the host's byte order. NumPy has no `bf16`,
/// so a 2-byte void stands for it, as in ml_dtypes.
Result<HostTensor> decodeNpy(std::string bytes);

/// As `decodeNpy`, but it touches and copies no element unless it must convert
/// them.
Result<HostView> viewNpy(const FileBytes &file);

/// What a file has before the bytes of the tensor.
std::string encodeNpyHeader(const TensorSpec &type);
std::string encodeNpy(const HostTensor &tensor);

/// `float32`, `bool`.
std::string_view getNumPyName(ElementType type);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_NPY_H
