//===- Mutator.h - Changes a program so that it still parses --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_FUZZ_MUTATOR_H
#define PARALLELDEVICE_FUZZ_MUTATOR_H

#include "mlir/IR/BuiltinOps.h"

/// Changes an op's name, or one of its attributes, operands or types.
void mutate(mlir::ModuleOp module, unsigned seed);

#endif // PARALLELDEVICE_FUZZ_MUTATOR_H
