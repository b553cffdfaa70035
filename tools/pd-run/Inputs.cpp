//===- Inputs.cpp - From .npy files to arguments --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Inputs.h"

#include "ParallelDevice/Runtime/IO/Distribution.h"
#include "ParallelDevice/Support/Npy.h"
#include "ParallelDevice/Support/Strings.h"

using namespace pd;
using namespace pd::run;
using namespace pd::runtime;

static std::string suggestFix(const TensorSpec &expected, TensorSpec actual) {
  if (std::exchange(actual.elementType, expected.elementType) ==
          expected.elementType ||
      !expected.accepts(actual))
    return "";
  return strCat("; convert it with astype(",
                expected.elementType == ElementType::BF16 ||
                        isSavedAsByte(expected.elementType)
                    ? "ml_dtypes."
                    : "np.",
                getNumPyName(expected.elementType), ')');
}

/// `distribute` checks the same, but cannot name the files.
static Status checkInput(const pdx::Parameter &parameter, size_t index,
                         const Input &input) {
  auto reject = [&](const auto &...parts) {
    return Error{ErrorCode::InvalidArgument,
                 strCat("argument ", index, parts...), parameter.location};
  };
  size_t count = input.values.size();
  size_t most = parameter.globalType ? 1 : parameter.components.size();
  if (count != 1 && count != most)
    return reject(" takes one file",
                  most > 1 ? strCat(" for all devices, or ", most) : "",
                  ", but --input lists ", count);
  for (size_t component = 0; component < most; ++component) {
    size_t file = count == 1 ? 0 : component;
    const TensorSpec &expected = getHostType(parameter, component);
    const TensorSpec &actual = input.values[file].type;
    if (!expected.accepts(actual))
      return reject(" must be tensor<", expected.str(), ">, but ",
                    quote(input.paths[file]), " holds tensor<", actual.str(),
                    '>', suggestFix(expected, actual));
  }
  return {};
}

Status run::completeInputs(const Executable &executable,
                           std::vector<Input> &inputs) {
  const pdx::File &file = executable.getFile();
  size_t needed = executable.getInputCount();
  if (inputs.size() == needed)
    for (const pdx::Parameter &held : std::span(file.arguments).subspan(needed))
      inputs.push_back({{"the executable"}, {*held.initialValue}});
  if (inputs.size() != file.arguments.size())
    return invalidArgument(
        strCat(quote(file.functionName), " takes ", countOf(needed, "argument"),
               ", but got ", inputs.size(), "; give one --input for each"));
  return {};
}

Result<std::vector<ParallelTensor>>
run::placeInputs(const Executable &executable, std::vector<Input> inputs) {
  const pdx::File &file = executable.getFile();
  std::vector<ParallelTensor> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // Taking it frees each host copy as soon as the devices have theirs.
    Input input = std::move(inputs[i]);
    if (ElementType own = getHostType(file.arguments[i], 0).elementType;
        isSavedAsByte(own))
      for (HostView &value : input.values)
        if (value.type.elementType == ElementType::Byte)
          value.type.elementType = own;
    if (Status status = checkInput(file.arguments[i], i, input); !status)
      return status.error();
    // Without an owner they are copied, so a file may change during the run.
    std::vector<HostView> views = input.values;
    for (HostView &view : views)
      view.owner = nullptr;
    Result<ParallelTensor> argument = distribute(
        file.arguments[i], i, executable.getDevices(file.arguments[i]), views);
    if (!argument)
      return argument.error();
    arguments.push_back(std::move(*argument));
  }
  return arguments;
}
