//===- CompileReply.h - What the compiler tells the runtime ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_COMPILEREPLY_H
#define PARALLELDEVICE_SUPPORT_COMPILEREPLY_H

#include "ParallelDevice/Support/Result.h"

#include <cstdint>
#include <string_view>
#include <vector>

namespace pd {

struct Diagnostic {
  enum class Severity { Error, Warning, Note };

  /// As the tools print it, with a newline at the end.
  std::string str() const;

  Severity severity = Severity::Error;
  /// `file:line:column`, or empty.
  std::string location;
  std::string message;
  /// The line of source and a caret under it, or empty.
  std::string excerpt = {};
};

/// The same report in each format.
struct Reports {
  /// In the format that the extension of `path` names.
  const std::string &getForFile(std::string_view path) const;

  std::string text, json, html;
};

/// An op whose result `--probe` has added to those of the program.
struct Probe {
  std::string op, location;
};

/// The answer to a `PjrtRequest`.
struct PjrtReply {
  /// For each of the source's results: the variable that stands for it, or -1.
  std::vector<int64_t> aliases;
  /// Those that have a sharding but no elements, so that their pieces do not
  /// show it.
  std::vector<int64_t> emptyArguments = {};
  /// For each of the source's arguments, and then its results. Empty where it
  /// names none.
  std::vector<std::string> memoryKinds = {};
  /// Of its `pdev.host_call`s.
  std::vector<int64_t> callbacks = {};
  /// Whether only the shapes decide how long a call takes.
  bool isBounded = false;
  /// Whether it has a matmul or a convolution, whose weights could be packed.
  bool multiplies = false;
};

/// All that a compilation gives besides the program. `pd-compile --reply-fd`
/// writes it, followed by the `.pdx` file if there is one, and the cache keeps
/// both. Only a runtime and a compiler of one release need to agree on it.
struct CompileReply {
  std::string encode() const;
  /// Drops the reply from the start of `bytes`.
  static Result<CompileReply> decode(std::string_view &bytes);

  /// A note follows what it explains. There is at most one error.
  std::vector<Diagnostic> diagnostics;
  /// The operands of a single op whose values would avoid the error.
  std::vector<int64_t> constantOperands;
  std::vector<Probe> probes;
  Reports reports;
  PjrtReply pjrt = {};
};

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_COMPILEREPLY_H
