//===- Messages.h - How pd-opt prints diagnostics -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_OPT_MESSAGES_H
#define PARALLELDEVICE_TOOLS_PD_OPT_MESSAGES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/MemoryBufferRef.h"

#include <memory>

namespace llvm {
class SourceMgr;
} // namespace llvm

namespace mlir::pdev {

/// A source manager for MLIR's diagnostic handlers. It has `file` and can open
/// no other, and it escapes control characters in what it prints.
std::shared_ptr<llvm::SourceMgr>
createSourceManager(llvm::MemoryBufferRef file);

/// Standard error for those handlers, which write to it directly when they have
/// no line to quote. It escapes control characters too.
raw_ostream &getMessageStream();

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TOOLS_PD_OPT_MESSAGES_H
