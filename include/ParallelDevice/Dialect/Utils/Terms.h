//===- Terms.h - The tensors that a program may make partial --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_DIALECT_UTILS_TERMS_H
#define PARALLELDEVICE_DIALECT_UTILS_TERMS_H

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::pdev {

/// Whether `arith` adds the elements of a tensor as the collectives do.
inline bool canBeTerm(Type tensor) {
  Type element = getElementTypeOrSelf(tensor);
  return element.isSignlessIntOrFloat() && !element.isInteger(1) &&
         !isEncoded(element);
}

} // namespace mlir::pdev

#endif // PARALLELDEVICE_DIALECT_UTILS_TERMS_H
