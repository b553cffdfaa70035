//===- Messages.h - Where warnings and errors go --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_COMPILE_MESSAGES_H
#define PARALLELDEVICE_TOOLS_PD_COMPILE_MESSAGES_H

#include "ParallelDevice/Support/CompileReply.h"
#include "Progress.h"
#include "mlir/IR/Diagnostics.h"

namespace llvm {
class SourceMgr;
} // namespace llvm

namespace mlir::pdev {

/// Takes warnings and the first error; what follows that is its consequence.
/// They go to standard error, or with `--reply-fd` into the reply.
class Messages {
public:
  Messages(Progress &progress, std::optional<int> replyDescriptor)
      : progress(progress), replyDescriptor(replyDescriptor) {}

  /// Takes the diagnostics of `context`, which quote `sources`.
  void listen(MLIRContext &context, llvm::SourceMgr &sources,
              bool warningsAreErrors);
  /// Returns the exit status.
  int fail(const pd::Error &error);
  bool hasError() const { return isFailed; }

  bool wantsReply() const { return replyDescriptor.has_value(); }
  pd::Status sendReply(std::string_view program) const;

  pd::CompileReply reply;

private:
  void add(std::vector<pd::Diagnostic> diagnostics);

  Progress &progress;
  std::optional<int> replyDescriptor;
  bool isFailed = false;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TOOLS_PD_COMPILE_MESSAGES_H
