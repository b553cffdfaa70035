//===- Verifiers.h - Checks that several ops share ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_DIALECT_VERIFIERS_H
#define PARALLELDEVICE_LIB_DIALECT_VERIFIERS_H

#include "mlir/IR/Operation.h"

namespace mlir::pdev {

LogicalResult verifyDeviceName(Operation *op, StringAttr name);

/// Fails inside `pdev.replicate`, where only the running device can be named.
LogicalResult verifyOutsideReplicate(Operation *op);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_DIALECT_VERIFIERS_H
