//===- CommandLine.h - Flags of the tools ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_COMMANDLINE_H
#define PARALLELDEVICE_SUPPORT_COMMANDLINE_H

#include "ParallelDevice/Support/Result.h"

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pd {

inline constexpr int exitSuccess = 0;
/// A bad program, input or run.
inline constexpr int exitFailure = 1;
inline constexpr int exitUsage = 2;

/// The command line of a tool that takes one file and flags. pd-run cannot use
/// LLVM's parser, and pd-compile must read the same flags in the same way.
class CommandLine {
public:
  struct Option {
    /// With its dashes.
    std::string name;
    /// Empty for a flag that takes no value.
    std::string valueName;
    std::string help;
    bool repeatable = false;
    bool needsNoFile = false;
  };

  struct Occurrence {
    std::string name;
    std::string value;
  };

  CommandLine(std::string tool, std::string usage, std::string overview,
              std::string example);

  void add(Option option);

  /// Returns an exit status if the tool is done: after `--help`, `--version` or
  /// a message about bad usage.
  std::optional<int> parse(int argc, const char *const *argv);

  /// Reads flags alone, and prints nothing.
  Status parseFlags(std::span<const char *const> words);

  /// The one positional argument; `-` is standard input.
  const std::string &getFile() const { return file; }
  bool has(std::string_view name) const;
  std::optional<std::string> get(std::string_view name) const;
  /// Every flag, in the order given.
  const std::vector<Occurrence> &getOccurrences() const { return occurrences; }

  /// These print a message, and return the exit status that goes with it.
  int reportUsage(std::string_view message) const;
  int report(const Error &error) const;

private:
  std::string getHelp() const;
  /// Reads the flag that `words` start with, and drops it and its value.
  Status takeFlag(std::span<const char *const> &words);

  std::string tool, usage, overview, example;
  std::vector<Option> options;
  std::string file;
  std::vector<Occurrence> occurrences;
};

/// Splits at commas, and drops the spaces around each item.
std::vector<std::string> splitList(std::string_view text);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_COMMANDLINE_H
