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

#include <cerrno>
#include <filesystem>
#include <unistd.h>

using namespace pd;
using namespace pd::run;
using namespace pd::runtime;

Status run::checkDestinations(const RunOptions &options) {
  if (options.checkpoint)
    if (Result<PendingFile> file = PendingFile::open(*options.checkpoint);
        !file)
      return file.error();
  if (!options.outputDirectory)
    return {};
  // The folder itself is made only when there is something to put in it.
  std::filesystem::path folder =
      std::filesystem::path(".") / *options.outputDirectory;
  while (access((folder / ".").c_str(), W_OK) != 0) {
    if (errno != ENOENT || folder == ".")
      return systemError("write into", *options.outputDirectory);
    folder = folder.parent_path();
  }
  return {};
}

Status run::saveOutputs(std::span<const Output> outputs,
                        const std::string &directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error)
    return Error{ErrorCode::System,
                 strCat("cannot create the folder ", quote(directory), ": ",
                        error.message())};
  std::vector<PendingFile> files;
  for (const Output &output : outputs) {
    Result<PendingFile> file = PendingFile::create(
        std::filesystem::path(directory) / (output.name + ".npy"),
        {encodeNpyHeader(output.value.type), output.value.bytes});
    if (!file)
      return file.error();
    files.push_back(std::move(*file));
  }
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
