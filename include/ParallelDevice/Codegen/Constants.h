//===- Constants.h - The bytes of a constant ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CODEGEN_CONSTANTS_H
#define PARALLELDEVICE_CODEGEN_CONSTANTS_H

#include "mlir/IR/Attributes.h"

#include <string>

namespace mlir::pdev {

/// Appends the elements of a dense attribute or resource, as they lie in
/// memory.
LogicalResult appendElements(Attribute attribute, std::string &bytes);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_CODEGEN_CONSTANTS_H
