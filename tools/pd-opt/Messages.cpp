//===- Messages.cpp - How pd-opt prints diagnostics -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Messages.h"

#include "ParallelDevice/Support/Strings.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace mlir;

/// A message stays on one line, unless it is MLIR's dump of an op.
static std::string escapeMessage(StringRef text) {
  if (!text.starts_with("see current operation:"))
    return pd::escapeControls(text);
  SmallVector<std::string> lines;
  for (StringRef line : llvm::split(text, '\n'))
    lines.push_back(pd::escapeControls(line));
  return llvm::join(lines, "\n");
}

static void printEscaped(const llvm::SMDiagnostic &message, void *) {
  std::string line = message.getLineContents().str();
  llvm::replace(line, '\t', ' ');
  // An escape is wider than its character, so the marks move.
  auto move = [&](size_t column) {
    return static_cast<unsigned>(
        pd::escapeControls(line.substr(0, column)).size());
  };
  SmallVector<std::pair<unsigned, unsigned>> ranges;
  for (auto [start, end] : message.getRanges())
    ranges.emplace_back(move(start), move(end));
  int column = message.getColumnNo();
  llvm::SMDiagnostic(
      *message.getSourceMgr(), message.getLoc(),
      pd::escapeControls(message.getFilename()), message.getLineNo(),
      column < 0 ? column : static_cast<int>(move(column)), message.getKind(),
      escapeMessage(message.getMessage()), pd::escapeControls(line), ranges)
      .print(nullptr, llvm::errs());
}

std::shared_ptr<llvm::SourceMgr>
pdev::createSourceManager(llvm::MemoryBufferRef file) {
  auto sources = std::make_shared<llvm::SourceMgr>(
      llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>());
  sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(file), SMLoc());
  sources->setDiagHandler(printEscaped);
  return sources;
}

namespace {
/// Unbuffered, so that the newline that ends a message arrives by itself.
class EscapingStream : public raw_ostream {
public:
  EscapingStream() : raw_ostream(/*unbuffered=*/true) {}

private:
  void write_impl(const char *data, size_t size) override {
    StringRef text(data, size);
    llvm::errs() << (text == "\n" ? text.str() : escapeMessage(text));
  }
  uint64_t current_pos() const override { return llvm::errs().tell(); }
};
} // namespace

raw_ostream &pdev::getMessageStream() {
  static EscapingStream stream;
  return stream;
}
