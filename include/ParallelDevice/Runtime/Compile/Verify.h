//===- Verify.h - Compares a run with that of one device ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_COMPILE_VERIFY_H
#define PARALLELDEVICE_RUNTIME_COMPILE_VERIFY_H

#include "ParallelDevice/Runtime/Compile/Compiler.h"
#include "ParallelDevice/Runtime/Outputs.h"

#include <functional>

namespace pd::runtime {

/// Compiles and runs the program for another request, on the same inputs.
using Rerun =
    std::function<Result<std::vector<Output>>(const CompileRequest &)>;

/// How two values differ by more than another order of sums explains, or
/// nothing.
std::optional<std::string> findDifference(const HostTensor &actual,
                                          const HostTensor &expected);

/// Fails if `outputs` are not those of one device, at the first op whose result
/// is not.
Status verify(const CompileRequest &request, std::span<const Output> outputs,
              const Rerun &rerun);

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_COMPILE_VERIFY_H
