//===- Messages.h - How pd-compile prints diagnostics ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_COMPILE_MESSAGES_H
#define PARALLELDEVICE_TOOLS_PD_COMPILE_MESSAGES_H

#include "Progress.h"
#include "mlir/IR/Diagnostics.h"

namespace llvm {
class SourceMgr;
} // namespace llvm

namespace mlir::pdev {

/// Prints warnings and the first error; what follows that is its consequence.
/// TensorFlow's lines run to thousands of columns, so only short ones are
/// quoted.
class MessagePrinter : ScopedDiagnosticHandler {
public:
  MessagePrinter(MLIRContext *context, llvm::SourceMgr &sources,
                 Progress &progress, bool warningsAreErrors);

  bool hasPrintedError() const { return hasError; }

private:
  void print(const Diagnostic &diagnostic, StringRef severity);

  llvm::SourceMgr &sources;
  bool hasError = false;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TOOLS_PD_COMPILE_MESSAGES_H
