//===- Verify.h - Compares a run with that of one device ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_COMPILE_VERIFY_H
#define PARALLELDEVICE_RUNTIME_COMPILE_VERIFY_H

#include "ParallelDevice/Runtime/Compile/Compiler.h"
#include "ParallelDevice/Runtime/IO/Outputs.h"

#include <functional>

namespace pd::runtime {

/// Runs another compilation of the program, on the same inputs.
using Rerun = std::function<Result<std::vector<Output>>(pdx::File)>;

/// Fails if `outputs` differ from those of one device by more than rounding
/// explains, at the first op whose result does.
Status verify(const Context &context, const CompileRequest &request,
              std::span<const Output> outputs, const Rerun &rerun);

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_COMPILE_VERIFY_H
