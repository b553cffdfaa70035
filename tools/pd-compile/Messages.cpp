//===- Messages.cpp - Where warnings and errors go ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Messages.h"

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Import/TensorFlow/SingleOp.h"
#include "ParallelDevice/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::pdev;
using Severity = pd::Diagnostic::Severity;

/// TensorFlow's lines run to thousands of columns, so only short ones are
/// quoted.
static std::string getExcerpt(FileLineColLoc at, llvm::SourceMgr &sources) {
  constexpr size_t longestQuote = 160;
  if (sources.getNumBuffers() == 0)
    return "";
  unsigned file = sources.getMainFileID();
  if (at.getFilename() != sources.getMemoryBuffer(file)->getBufferIdentifier())
    return "";
  SMLoc start = sources.FindLocForLineAndColumn(file, at.getLine(), 1);
  if (!start.isValid())
    return "";
  StringRef line = StringRef(start.getPointer()).split('\n').first.rtrim();
  if (line.size() > longestQuote || at.getColumn() < 1 ||
      at.getColumn() > line.size() + 1 || !llvm::all_of(line, llvm::isPrint))
    return "";
  return line.str() + '\n' + std::string(at.getColumn() - 1, ' ') + "^\n";
}

static pd::Diagnostic describe(const Diagnostic &diagnostic, Severity severity,
                               llvm::SourceMgr &sources) {
  auto at = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  std::string message = addName(diagnostic.str(), diagnostic.getLocation());
  // A module without a header has line 0.
  if (!at || at.getLine() == 0)
    return {severity, at ? at.getFilename().str() : "", message};
  return {severity, formatLocation(at), message, getExcerpt(at, sources)};
}

void Messages::listen(MLIRContext &context, llvm::SourceMgr &sources,
                      bool warningsAreErrors) {
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([this, &sources, warningsAreErrors](
                                              Diagnostic &diagnostic) {
    DiagnosticSeverity severity = diagnostic.getSeverity();
    if (isFailed || severity == DiagnosticSeverity::Remark)
      return;
    bool isError = severity == DiagnosticSeverity::Error || warningsAreErrors;
    if (isError)
      llvm::append_range(reply.constantOperands,
                         getWantedConstants(diagnostic));
    std::vector all = {describe(
        diagnostic, isError ? Severity::Error : Severity::Warning, sources)};
    for (const Diagnostic &note : diagnostic.getNotes())
      all.push_back(describe(note, Severity::Note, sources));
    add(std::move(all));
  });
}

int Messages::fail(const pd::Error &error) {
  add({{Severity::Error, error.location, error.message}});
  return pd::exitFailure;
}

void Messages::add(std::vector<pd::Diagnostic> diagnostics) {
  isFailed = diagnostics.front().severity == Severity::Error;
  if (!wantsReply()) {
    std::unique_lock hidden = progress.hide();
    for (const pd::Diagnostic &diagnostic : diagnostics)
      llvm::errs() << diagnostic.str();
    return;
  }
  llvm::append_range(reply.diagnostics, diagnostics);
  // At once, since MLIR's parser may crash as it goes on after an error.
  if (isFailed)
    (void)sendReply({});
}

pd::Status Messages::sendReply(std::string_view program) const {
  pd::Status status =
      pd::writeAll(*replyDescriptor, "the reply", reply.encode());
  return status ? pd::writeAll(*replyDescriptor, "the reply", program) : status;
}
