//===- UserFiles.h - Programs and arrays, as people name them -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_USERFILES_H
#define PARALLELDEVICE_SUPPORT_USERFILES_H

#include "ParallelDevice/Support/HostTensor.h"
#include "ParallelDevice/Support/Result.h"

#include <span>

namespace pd {

/// Reads source or a `.pdx` file. Another form of a model gets an error that
/// says how to convert it.
Result<std::string> readProgram(const std::string &path);

/// The arrays for one argument: one, or one for each device.
struct Input {
  std::vector<TensorSpec> getTypes() const;

  std::vector<std::string> paths;
  std::vector<HostView> values;
};

/// Each list has `FILE.npy` or `FILE.npz:NAME`, between commas. An archive that
/// stands alone gives an argument for each of its arrays.
Result<std::vector<Input>> readInputs(std::span<const std::string> lists);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_USERFILES_H
