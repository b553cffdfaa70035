//===- CommandLine.cpp - Flags of the tools -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/CommandLine.h"

#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <cstdio>

using namespace pd;

CommandLine::CommandLine(std::string tool, std::string usage,
                         std::string overview, std::string example)
    : tool(std::move(tool)), usage(std::move(usage)),
      overview(std::move(overview)), example(std::move(example)) {}

void CommandLine::add(Option option) { options.push_back(std::move(option)); }

/// The option, and its help wrapped in a column beside it.
static std::string describe(const CommandLine::Option &option) {
  constexpr size_t helpColumn = 24, width = 80;
  std::string text;
  std::string line = strCat("  ", option.name, ' ', option.valueName);
  std::string_view rest = trim(option.help);
  while (!rest.empty()) {
    std::string_view word = rest.substr(0, rest.find(' '));
    rest = trim(rest.substr(word.size()));
    bool crowded = text.empty() && word.data() == option.help.data() &&
                   line.size() >= helpColumn;
    if (crowded || line.size() + 1 + word.size() > width)
      text += std::exchange(line, {}) + '\n';
    line.resize(std::max(line.size(), helpColumn), ' ');
    line += strCat(' ', word);
  }
  return text + line + '\n';
}

std::string CommandLine::getHelp() const {
  // Callers may give the usage with or without the tool's name.
  std::string text =
      strCat("usage: ", usage.starts_with(tool) ? "" : tool + ' ', usage,
             "\n\n", overview, "\n\noptions:\n");
  for (const Option &option : options)
    text += describe(option);
  text += describe({"--help", "", "Print this text."});
  text += describe({"--version", "", "Print the version."});
  return strCat(text, "\nexample:\n  ", trim(example), '\n');
}

Status CommandLine::takeFlag(std::span<const char *const> &words) {
  std::string_view word = words.front();
  words = words.subspan(1);
  std::string name(word.substr(0, word.find('=')));
  auto option = std::ranges::find(options, name, &Option::name);
  if (option == options.end())
    return invalidArgument("unknown option " + quote(name));
  if (!option->repeatable && has(name))
    return invalidArgument(name + " is given more than once");

  bool takesValue = !option->valueName.empty();
  std::string value;
  if (name.size() < word.size()) {
    if (!takesValue)
      return invalidArgument(name + " takes no value");
    value = word.substr(name.size() + 1);
  } else if (takesValue && !words.empty() &&
             !std::string_view(words.front()).starts_with("--")) {
    value = words.front();
    words = words.subspan(1);
  }
  if (takesValue && value.empty())
    return invalidArgument(
        strCat(name, " needs a value: ", name, ' ', option->valueName));
  occurrences.push_back({std::move(name), std::move(value)});
  return {};
}

Status CommandLine::parseFlags(std::span<const char *const> words) {
  while (!words.empty())
    if (Status status = takeFlag(words); !status)
      return status;
  return {};
}

std::optional<int> CommandLine::parse(int argc, const char *const *argv) {
  auto print = [&](const std::string &text) {
    Status status = writeFile("-", text);
    return status ? exitSuccess : report(status.error());
  };

  std::vector<std::string_view> files;
  bool flagsEnded = false;
  for (std::span words(argv + std::min(argc, 1), argv + argc);
       !words.empty();) {
    std::string_view word = words.front();
    if (flagsEnded || word == "-" || word == "--" || !word.starts_with('-')) {
      if (word == "--" && !flagsEnded)
        flagsEnded = true;
      else
        files.push_back(word);
      words = words.subspan(1);
      continue;
    }
    if (word == "--help" || word == "-h")
      return print(getHelp());
    if (word == "--version")
      return print(strCat(tool, " (ParallelDevice) " PDEV_VERSION "\n"));

    if (Status status = takeFlag(words); !status)
      return reportUsage(status.error().message);
  }

  if (files.empty() && std::ranges::any_of(options, [&](const Option &option) {
        return option.needsNoFile && has(option.name);
      }))
    return std::nullopt;
  if (files.empty())
    return reportUsage("no input file");
  if (files.size() > 1)
    return reportUsage(strCat("expected one input file, but got ",
                              quote(files[0]), " and ", quote(files[1])));
  file = files[0];
  return std::nullopt;
}

bool CommandLine::has(std::string_view name) const {
  return get(name).has_value();
}

std::optional<std::string> CommandLine::get(std::string_view name) const {
  auto found = std::ranges::find(occurrences, name, &Occurrence::name);
  if (found == occurrences.end())
    return std::nullopt;
  return found->value;
}

int CommandLine::reportUsage(std::string_view message) const {
  report(invalidArgument(strCat(message, "; see '", tool, " --help'")));
  return exitUsage;
}

int CommandLine::report(const Error &error) const {
  std::string line = strCat(error.location.empty() ? tool : error.location,
                            ": error: ", error.message);
  std::fprintf(stderr, "%s\n", escapeControls(line).c_str());
  return exitFailure;
}

std::vector<std::string> pd::splitList(std::string_view text) {
  std::vector<std::string> items;
  while (true) {
    size_t comma = text.find(',');
    items.emplace_back(trim(text.substr(0, comma)));
    if (comma == std::string_view::npos)
      return items;
    text.remove_prefix(comma + 1);
  }
}
