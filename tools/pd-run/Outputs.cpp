//===- Outputs.cpp - From results to files or text ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Outputs.h"

#include "ParallelDevice/Runtime/Distribution.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Npy.h"
#include "ParallelDevice/Support/Strings.h"
#include "Printer.h"

#include <filesystem>

using namespace pd;
using namespace pd::run;
using namespace pd::runtime;

static Status addOutputs(const std::string &name,
                         const pdx::Parameter &parameter,
                         const ParallelTensor &value,
                         std::vector<Output> &outputs) {
  Result<std::vector<HostTensor>> values = collect(parameter, value);
  if (!values)
    return values.error();
  auto getDevice = [](const Tensor &tensor) {
    return tensor.getDevice()->getName().shortStr();
  };
  if (parameter.distribution != pdx::Distribution::PerDevice) {
    outputs.push_back({name, strJoin(value.unpack(), ",", getDevice),
                       std::move(values->front())});
    return {};
  }
  for (size_t i = 0; i < values->size(); ++i)
    outputs.push_back({strCat(name, ".d", i), getDevice(value.unpack()[i]),
                       std::move((*values)[i])});
  return {};
}

Result<std::vector<Output>>
run::collectOutputs(const pdx::File &file,
                    std::span<const ParallelTensor> arguments,
                    std::span<const ParallelTensor> results) {
  std::vector<Output> outputs;
  Status status;
  for (size_t i = 0; status && i < results.size(); ++i)
    status =
        addOutputs(strCat("result_", i), file.results[i], results[i], outputs);
  for (size_t i = 0; status && i < arguments.size(); ++i)
    if (file.arguments[i].isVariable)
      status = addOutputs(strCat("arg_", i), file.arguments[i], arguments[i],
                          outputs);
  if (!status)
    return status.error();
  return outputs;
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
