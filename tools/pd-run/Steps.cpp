//===- Steps.cpp - Repeated calls, saved and resumed ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "ParallelDevice/Runtime/IO/Checkpoint.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <cstdio>
#include <set>

using namespace pd;
using namespace pd::runtime;
using namespace pd::run;

static TensorSpec getStepType() { return {ElementType::I64, {}}; }

static bool isFirstTask(const Context &context) {
  return !context.getCluster() || context.getCluster()->getRank() == 0;
}

Result<std::optional<PathLock>> run::lockCheckpoint(const Context &context,
                                                    const RunOptions &options) {
  if (!options.checkpoint || !isFirstTask(context))
    return std::optional<PathLock>();
  if (std::optional<PathLock> lock =
          PathLock::tryToAcquire(*options.checkpoint))
    return lock;
  if (context.getCluster() || !Cluster::isLaunched())
    return invalidArgument(strCat("another run is using ",
                                  quote(*options.checkpoint),
                                  "; end it, or name another checkpoint"));
  // Ranks that run one command by themselves take turns, and the later ones
  // find the steps done.
  std::fputs(strCat("pd-run: note: waiting for the run that is using ",
                    quote(*options.checkpoint), '\n')
                 .c_str(),
             stderr);
  return std::optional(PathLock::acquire(*options.checkpoint));
}

/// The array that says whose variables a checkpoint holds.
static constexpr const char *programName = "pdev_program";

/// The fingerprint, which may be empty, a space, and the function's name.
static std::string describeProgram(const pdx::File &file) {
  return strCat(file.fingerprint, ' ', file.functionName);
}

/// The array that says which inputs the saved results are of.
static constexpr const char *inputsName = "pdev_inputs";

static std::string getInputFingerprint(const pdx::File &file,
                                       std::span<const Input> inputs) {
  std::string parts;
  for (size_t i = 0; i < inputs.size(); ++i)
    for (const HostView &value : inputs[i].values)
      if (!file.arguments[i].isVariable)
        parts +=
            strCat(i, ' ', value.type.str(), ' ', fingerprint(value.bytes));
  return fingerprint(parts);
}

static bool contains(const Checkpoint &saved, const std::string &name) {
  return std::ranges::any_of(saved.getArrayNames(),
                             [&](const std::string &own) {
                               return own == name || own == name + ".d0";
                             });
}

/// An archive that names no program, such as one from NumPy, serves any.
static Status checkProgram(const Checkpoint &saved, const std::string &path,
                           const pdx::File &file) {
  if (!contains(saved, programName))
    return {};
  Result<std::vector<HostView>> stored = saved.read(programName);
  if (!stored)
    return stored.error();
  std::string_view text = stored->front().bytes,
                   fingerprint = text.substr(0, text.find(' ')),
                   function = text.substr(text.find(' ') + 1);
  if (fingerprint.empty() || file.fingerprint.empty()
          ? function == file.functionName
          : fingerprint == file.fingerprint)
    return {};
  return invalidArgument(strCat(
      quote(path), " was saved by another program, whose function ",
      quote(function),
      function == file.functionName ? " has other ops or constants"
                                    : " is not this one",
      "; name another checkpoint, or give --adopt-checkpoint to go on from its "
      "variables and replace it"));
}

static Status checkVariables(const Checkpoint &saved, const std::string &path,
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

/// Replicas whose results were equal have saved one value.
static Result<std::vector<Output>> readResults(const Checkpoint &saved,
                                               const std::string &path,
                                               const Executable &executable) {
  auto getName = [](const DeviceRef &device) {
    return device->getName().shortStr();
  };
  std::vector<Output> outputs;
  for (size_t i = 0; i < executable.getFile().results.size(); ++i) {
    const pdx::Parameter &parameter = executable.getFile().results[i];
    std::string name = strCat("result_", i);
    if (!contains(saved, name))
      return std::vector<Output>();
    Result<std::vector<HostView>> values = saved.read(name);
    if (!values)
      return values.error();
    std::vector<DeviceRef> devices = executable.getDevices(parameter);
    bool isPerDevice = parameter.distribution == pdx::Distribution::PerDevice;
    size_t count = isPerDevice ? devices.size() : 1;
    if (values->size() > 1 && values->size() != count)
      return invalidArgument(
          strCat(quote(path), " is of the last step, and holds result ", i,
                 " of ", values->size(),
                 " replicas that differed; use as many, or raise --steps"));
    for (size_t d = 0; d < count; ++d) {
      const HostView &value = (*values)[d % values->size()];
      outputs.push_back(
          {isPerDevice ? strCat(name, ".d", d) : name,
           isPerDevice ? getName(devices[d]) : strJoin(devices, ",", getName),
           {value.type, std::string(value.bytes)}});
    }
  }
  return outputs;
}

Result<Resumed> run::resume(const Context &context,
                            const Executable &executable,
                            const RunOptions &options,
                            std::vector<Input> &inputs) {
  if (!options.checkpoint)
    return Resumed();
  const std::string &path = *options.checkpoint;
  Result<Checkpoint> saved = Checkpoint::open(path);
  if (!saved && saved.error().code != ErrorCode::NotFound)
    return saved.error();
  if (Cluster *cluster = context.getCluster())
    if (Status status =
            cluster->agree({{"the contents of " + quote(path),
                             saved ? saved->getFingerprint() : ""}});
        !status)
      return status.error();
  // The other tasks read only their own parts of the inputs.
  Resumed resumed;
  if (isFirstTask(context))
    resumed.inputFingerprint =
        getInputFingerprint(executable.getFile(), inputs);
  if (!saved)
    return resumed;
  Status isOwn = checkProgram(*saved, path, executable.getFile());
  if (!isOwn && !options.adoptsCheckpoint)
    return isOwn.error();
  if (Status status = checkVariables(*saved, path, executable.getFile());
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
  resumed.steps = step;
  if (step < options.steps || !isOwn)
    return resumed;
  if (Result<std::vector<HostView>> earlier = saved->read(inputsName);
      earlier && isFirstTask(context) &&
      earlier->front().bytes != resumed.inputFingerprint)
    return invalidArgument(strCat(
        quote(path), " is of the last step of a run on other inputs; raise "
                     "--steps to go on from it, or name another checkpoint"));
  Result<std::vector<Output>> results = readResults(*saved, path, executable);
  if (!results)
    return results.error();
  resumed.results = std::move(*results);
  return resumed;
}

Status run::saveIfDue(const Context &context, const Executable &executable,
                      std::span<const ParallelTensor> arguments,
                      std::span<const ParallelTensor> results,
                      const RunOptions &options, int64_t step,
                      const Resumed &resumed) {
  if (!options.checkpoint ||
      (step != options.steps && step % options.checkpointEvery != 0) ||
      (!executable.spansTasks() && !isFirstTask(context)))
    return {};
  const pdx::File &file = executable.getFile();
  std::string program = describeProgram(file);
  std::vector<SavedValue> values;
  for (const auto &[name, view] :
       {std::pair<const char *, HostView>(
            "step",
            {getStepType(), {reinterpret_cast<char *>(&step), sizeof(step)}}),
        {programName, {{ElementType::U8, {std::ssize(program)}}, program}},
        {inputsName,
         {{ElementType::U8, {std::ssize(resumed.inputFingerprint)}},
          resumed.inputFingerprint}}}) {
    Result<Tensor> value = Tensor::fromHost(*context.getDevice({}), view);
    if (!value)
      return value.error();
    values.push_back({name, {*value}});
  }
  for (size_t i = 0; i < arguments.size(); ++i)
    if (file.arguments[i].isVariable)
      values.push_back(
          {strCat("arg_", i), arguments[i].unpack(), &file.arguments[i]});
  // The variables of the step before are gone, so nothing could compute these
  // again.
  for (size_t i = 0; i < results.size(); ++i)
    values.push_back(
        {strCat("result_", i), results[i].unpack(), &file.results[i]});
  return saveCheckpoint(*options.checkpoint, values);
}
