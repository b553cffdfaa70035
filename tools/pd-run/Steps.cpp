//===- Steps.cpp - Repeated calls, saved and resumed ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "ParallelDevice/Runtime/Checkpoint.h"
#include "ParallelDevice/Support/Strings.h"

#include <set>

using namespace pd;
using namespace pd::runtime;
using namespace pd::run;

static TensorSpec getStepType() { return {ElementType::I64, {}}; }

static Status checkIsOfProgram(const Checkpoint &saved, const std::string &path,
                               const pdx::File &file) {
  std::set<std::string> variables;
  for (size_t i = 0; i < file.arguments.size(); ++i)
    if (file.arguments[i].isVariable)
      variables.insert(strCat("arg_", i));
  for (const std::string &name : saved.getArrayNames())
    if (name.starts_with("arg_") &&
        !variables.contains(name.substr(0, name.find('.'))))
      return invalidArgument(strCat(quote(path), " holds ", quote(name),
                                    ", which is no variable of this program"));
  return {};
}

Result<int64_t> run::resume(const Context &context,
                            const Executable &executable,
                            const RunOptions &options,
                            std::vector<Input> &inputs) {
  if (!options.checkpoint)
    return 0;
  const std::string &path = *options.checkpoint;
  Result<Checkpoint> saved = Checkpoint::open(path);
  if (!saved && saved.error().code != ErrorCode::NotFound)
    return saved.error();
  if (executable.spansTasks())
    if (Status status = context.getCluster()->agree(
            {{"the contents of " + quote(path),
              saved ? saved->getFingerprint() : ""}});
        !status)
      return status.error();
  if (!saved)
    return 0;
  if (Status status = checkIsOfProgram(*saved, path, executable.getFile());
      !status)
    return status.error();

  for (size_t i = 0; i < inputs.size(); ++i) {
    const pdx::Parameter &parameter = executable.getFile().arguments[i];
    if (!parameter.isVariable)
      continue;
    Result<std::vector<HostView>> values = saved->read(strCat("arg_", i));
    if (!values)
      return values.error();
    if (size_t count = values->size();
        count > 1 &&
        (parameter.globalType || count != parameter.components.size()))
      return invalidArgument(
          strCat(quote(path), " holds argument ", i, " of ", count,
                 " replicas that differed, so only as many can restore it"));
    inputs[i] = {std::vector(values->size(), path), std::move(*values)};
  }
  Result<std::vector<HostView>> stored = saved->read("step");
  if (!stored)
    return stored.error();
  int64_t step = -1;
  if (stored->front().type == getStepType())
    stored->front().bytes.copy(reinterpret_cast<char *>(&step), sizeof(step));
  if (step < 0 || step > options.steps)
    return invalidArgument(strCat(quote(path), " is not of a step from 0 to ",
                                  options.steps,
                                  "; raise --steps, or remove it"));
  return step;
}

Status run::saveIfDue(const Context &context, const pdx::File &file,
                      std::span<const ParallelTensor> arguments,
                      const RunOptions &options, int64_t step) {
  if (!options.checkpoint ||
      (step != options.steps && step % options.checkpointEvery != 0))
    return {};
  Result<Tensor> count = Tensor::fromHost(
      *context.getDevice({}),
      {getStepType(), {reinterpret_cast<char *>(&step), sizeof(step)}});
  if (!count)
    return count.error();
  std::vector<SavedValue> values = {{"step", {*count}}};
  for (size_t i = 0; i < arguments.size(); ++i)
    if (file.arguments[i].isVariable)
      values.push_back(
          {strCat("arg_", i), arguments[i].unpack(), &file.arguments[i]});
  return saveCheckpoint(*options.checkpoint, values);
}
