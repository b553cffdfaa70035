//===- Generalize.h - The form of an op that has a rule -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_GENERALIZE_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_GENERALIZE_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::pdev::sharding {

/// Replaces a named linalg op by a generic one, and a static reshape by a
/// collapse and an expansion, since those have rules. Other ops stay.
void generalize(RewriterBase &rewriter, Operation *op);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_GENERALIZE_H
