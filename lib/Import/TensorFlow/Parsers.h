//===- Parsers.h - The ops with a custom syntax ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_PARSERS_H
#define PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_PARSERS_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::pdev::tf {

/// Parses an op of tf_executor or tf_device into its generic form.
ParseResult parseCustomOp(OpAsmParser &parser, OperationState &state);

/// What to tell the user of a tf_executor op other than graph, island, yield
/// and fetch.
StringRef getV1ControlFlowMessage();

} // namespace mlir::pdev::tf

#endif // PARALLELDEVICE_LIB_IMPORT_TENSORFLOW_PARSERS_H
