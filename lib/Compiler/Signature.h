//===- Signature.h - What a .pdx file says about its function -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_COMPILER_SIGNATURE_H
#define PARALLELDEVICE_LIB_COMPILER_SIGNATURE_H

#include "ParallelDevice/Support/Pdx.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::pdev {

/// Reads the module's `pdev.executable`, and the types of its programs, which
/// are still on tensors. It leaves out the code, and what the next one adds.
FailureOr<pd::pdx::File> describeExecutable(ModuleOp module);

/// Marks the arguments with these indices as weights in each program.
LogicalResult markWeights(ModuleOp module, const pd::pdx::File &file,
                          ArrayRef<uint32_t> weights);

/// Of a program after `pdev-hoist-weights`, without the sizes of their arenas.
std::vector<pd::pdx::Preparation> describePreparations(Operation *program);

/// Adds the size of each arena, and when each variable is written. `programs`
/// are lowered, and go with `file.programs`.
void describeMemory(ArrayRef<Operation *> programs, pd::pdx::File &file);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_COMPILER_SIGNATURE_H
