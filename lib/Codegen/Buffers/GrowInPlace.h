//===- GrowInPlace.h - Tensors that grow in a loop ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_BUFFERS_GROWINPLACE_H
#define PARALLELDEVICE_LIB_CODEGEN_BUFFERS_GROWINPLACE_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::pdev {

/// Upstream copies what a loop carries in every iteration, unless it is sure to
/// stay in one buffer. A list that sometimes moves to a larger one would so
/// take quadratic time. This removes those copies, once they have been
/// inserted, where the buffer is shared with nothing else in either case.
void removeCopiesOfGrowingTensors(scf::WhileOp loop);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_BUFFERS_GROWINPLACE_H
