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

#include <filesystem>

using namespace pd;
using namespace pd::run;
using namespace pd::runtime;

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
