//===- Messages.cpp - How pd-compile prints diagnostics -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Messages.h"

#include "ParallelDevice/Dialect/Utils/Values.h"
#include "ParallelDevice/Support/Strings.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::pdev;

MessagePrinter::MessagePrinter(MLIRContext *context, llvm::SourceMgr &sources,
                               Progress &progress, bool warningsAreErrors)
    : ScopedDiagnosticHandler(context), sources(sources) {
  context->printOpOnDiagnostic(false);
  setHandler([this, &progress, warningsAreErrors](Diagnostic &diagnostic) {
    DiagnosticSeverity severity = diagnostic.getSeverity();
    if (hasError || severity == DiagnosticSeverity::Remark)
      return;
    hasError = severity == DiagnosticSeverity::Error || warningsAreErrors;
    std::unique_lock hidden = progress.hide();
    print(diagnostic, hasError ? "error" : "warning");
    for (const Diagnostic &note : diagnostic.getNotes())
      print(note, "note");
  });
}

void MessagePrinter::print(const Diagnostic &diagnostic, StringRef severity) {
  constexpr size_t longestQuote = 160;
  auto at = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
  std::string origin = formatLocation(diagnostic.getLocation());
  // A module without a header has line 0.
  if (at && at.getLine() == 0)
    origin = at.getFilename().str();
  llvm::errs() << pd::escapeControls(at ? origin : "pd-compile") << ": "
               << severity << ": " << pd::escapeControls(diagnostic.str())
               << '\n';

  unsigned file = sources.getMainFileID();
  if (!at || at.getLine() == 0 ||
      at.getFilename() != sources.getMemoryBuffer(file)->getBufferIdentifier())
    return;
  SMLoc start = sources.FindLocForLineAndColumn(file, at.getLine(), 1);
  if (!start.isValid())
    return;
  StringRef line = StringRef(start.getPointer()).split('\n').first.rtrim();
  if (line.size() <= longestQuote && at.getColumn() >= 1 &&
      at.getColumn() <= line.size() + 1 && llvm::all_of(line, llvm::isPrint))
    llvm::errs() << line << '\n' << llvm::indent(at.getColumn() - 1) << "^\n";
}
