//===- Models.h - How our ops bufferize -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CODEGEN_BUFFERS_MODELS_H
#define PARALLELDEVICE_LIB_CODEGEN_BUFFERS_MODELS_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::pdev {

void registerFusedModels(DialectRegistry &registry);
void registerServiceModels(DialectRegistry &registry);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_CODEGEN_BUFFERS_MODELS_H
