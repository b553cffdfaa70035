//===- Inputs.h - From .npy files to arguments ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_INPUTS_H
#define PARALLELDEVICE_TOOLS_PD_RUN_INPUTS_H

#include "ParallelDevice/Runtime/Execution/Executable.h"
#include "ParallelDevice/Support/UserFiles.h"

namespace pd::run {

/// Adds the values that the executable holds, and checks that none is missing.
Status completeInputs(const runtime::Executable &executable,
                      std::vector<Input> &inputs);

/// Checks the inputs against the signature, and moves them to their devices.
Result<std::vector<runtime::ParallelTensor>>
placeInputs(const runtime::Executable &executable, std::vector<Input> inputs);

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_INPUTS_H
