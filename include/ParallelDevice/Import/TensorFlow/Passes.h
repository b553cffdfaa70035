//===- Passes.h - The TensorFlow front end --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_IMPORT_TENSORFLOW_PASSES_H
#define PARALLELDEVICE_IMPORT_TENSORFLOW_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::pdev {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "ParallelDevice/Import/TensorFlow/Passes.h.inc"

/// Lets the parser read what TensorFlow prints.
void registerTensorFlowDialects(DialectRegistry &registry);

/// Newer TensorFlow prints a large constant of booleans with a byte for each,
/// and MLIR 22 reads a bit for each. Rewrites such constants in the text,
/// keeping all else in its place.
void repackBooleanConstants(MutableArrayRef<char> source);

/// Prints a Markdown table of the supported ops.
void printTensorFlowOps(raw_ostream &stream);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_IMPORT_TENSORFLOW_PASSES_H
