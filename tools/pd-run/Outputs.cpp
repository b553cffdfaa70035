//===- Outputs.cpp - From results to files or text ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Outputs.h"

#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Npy.h"
#include "ParallelDevice/Support/Printer.h"
#include "ParallelDevice/Support/Strings.h"
#include "ParallelDevice/Support/Temporary.h"
#include "PathLock.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <unistd.h>

using namespace pd;
using namespace pd::run;
using namespace pd::runtime;
namespace fs = std::filesystem;

/// Whether we could have written it: `result_K` or `arg_K`, perhaps `.dD`, and
/// `.npy`.
static bool isOutputName(std::string_view name) {
  auto consumeNumber = [&] {
    size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    bool isPlain = digits == 1 || (digits > 1 && name[0] != '0');
    name.remove_prefix(digits);
    return isPlain;
  };
  return (consumePrefix(name, "result_") || consumePrefix(name, "arg_")) &&
         consumeNumber() && (!consumePrefix(name, ".d") || consumeNumber()) &&
         name == ".npy";
}

Status run::checkDestinations(const RunOptions &options) {
  if (options.checkpoint)
    if (Result<PendingFile> file = PendingFile::open(*options.checkpoint);
        !file)
      return file.error();
  if (!options.outputDirectory)
    return {};
  if (fs::path path = options.checkpoint.value_or("");
      isOutputName(path.filename().native()))
    return invalidArgument(
        strCat("the checkpoint ", quote(path.string()),
               " is named like an output; end its name with .npz"));
  // The folder itself is made only when there is something to put in it.
  fs::path folder = fs::path(".") / *options.outputDirectory;
  while (access((folder / ".").c_str(), W_OK) != 0) {
    if (errno != ENOENT || folder == ".")
      return systemError("write into", *options.outputDirectory);
    folder = folder.parent_path();
  }
  return {};
}

/// The files of our naming in `directory`, apart from `known`.
static std::set<std::string> findStale(const std::string &directory,
                                       const std::set<std::string> &known) {
  std::set<std::string> names;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(fs::path(".") / directory, error), end;
       !error && entry != end; entry.increment(error))
    if (std::string name = entry->path().filename();
        isOutputName(name) && !known.contains(name) &&
        entry->is_regular_file(ignored))
      names.insert(name);
  return names;
}

static std::set<std::string> getOutputNames(const pdx::File &file) {
  std::set<std::string> names;
  auto add = [&](const std::string &stem, const pdx::Parameter &parameter) {
    if (parameter.distribution != pdx::Distribution::PerDevice)
      names.insert(stem + ".npy");
    else
      for (size_t d = 0; d < parameter.components.size(); ++d)
        names.insert(strCat(stem, ".d", d, ".npy"));
  };
  for (size_t i = 0; i < file.results.size(); ++i)
    add(strCat("result_", i), file.results[i]);
  for (size_t i = 0; i < file.arguments.size(); ++i)
    if (file.arguments[i].isVariable)
      add(strCat("arg_", i), file.arguments[i]);
  return names;
}

Result<std::set<std::string>>
run::findInputsToKeep(const std::string &directory, const pdx::File &file,
                      std::span<const Input> inputs) {
  std::set<std::string> kept;
  for (const std::string &name : findStale(directory, getOutputNames(file))) {
    fs::path path = fs::path(directory) / name;
    auto isThisFile = [&](const std::string &other) {
      std::error_code ignored;
      return fs::equivalent(path, other, ignored);
    };
    bool isInput = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (std::ranges::none_of(inputs[i].paths, isThisFile))
        continue;
      isInput = true;
      if (name.starts_with(strCat("arg_", i, '.')) &&
          i < file.arguments.size() && !file.arguments[i].isVariable)
        kept.insert(name);
    }
    if (isInput && !kept.contains(name))
      return invalidArgument(
          strCat("the input ", quote(path.string()),
                 " would pass for an output of this run; rename it, or name "
                 "another --output-dir"));
  }
  return kept;
}

Status run::saveOutputs(std::span<const Output> outputs,
                        const std::string &directory,
                        std::set<std::string> kept, bool hasResults) {
  std::error_code error;
  fs::create_directories(directory, error);
  if (error)
    return Error{ErrorCode::System,
                 strCat("cannot create the folder ", quote(directory), ": ",
                        error.message())};
  // Of runs that end together, one leaves all the files.
  PathLock lock = PathLock::acquire(fs::path(directory) / ".pdev-outputs");
  for (const Output &output : outputs)
    kept.insert(output.name + ".npy");
  std::set<std::string> stale = findStale(directory, kept);
  for (const std::string &name : stale)
    if (!hasResults && name.starts_with("result_"))
      return invalidArgument(
          strCat("this run has no result to put in place of ",
                 quote((fs::path(directory) / name).string()),
                 "; name another --output-dir, or raise --steps"));

  std::vector<PendingFile> files;
  for (const Output &output : outputs) {
    Result<PendingFile> file = PendingFile::create(
        fs::path(directory) / (output.name + ".npy"),
        {encodeNpyHeader(output.value.type), output.value.bytes});
    if (!file)
      return file.error();
    files.push_back(std::move(*file));
  }
  TerminationDelay delay;
  for (const std::string &name : stale)
    if (fs::path path = fs::path(directory) / name;
        unlink(path.c_str()) != 0 && errno != ENOENT)
      return systemError("remove", path.string());
  for (PendingFile &file : files)
    if (Status status = file.commit(); !status)
      return status;
  return {};
}

Status run::printOutputs(std::span<const Output> outputs) {
  std::string text;
  for (const Output &output : outputs)
    text += strCat(output.name, ": tensor<", output.value.type.str(), "> on ",
                   output.devices, " = ", formatElements(output.value), '\n');
  return writeFile("-", text);
}
