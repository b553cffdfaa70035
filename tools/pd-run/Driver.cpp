//===- Driver.cpp - The steps of pd-run -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include "Compiler.h"
#include "Inputs.h"
#include "Options.h"
#include "Outputs.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>
#include <cstdio>

using namespace pd;
using namespace pd::run;
using namespace pd::runtime;

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;
using Microseconds = std::chrono::duration<double, std::micro>;

/// A compiled file has fixed its plan, apart from the names of the devices.
static Status checkPlan(const Plan &plan, const pdx::File &file,
                        const std::string &path) {
  auto isPerDevice = [](const pdx::Parameter &parameter) {
    return parameter.distribution == pdx::Distribution::PerDevice;
  };
  if (!plan.targetCpu.empty())
    return invalidArgument(strCat("--target-cpu needs source, and ",
                                  quote(path), " is already compiled"));
  if (!plan.function.empty() && plan.function != file.functionName)
    return invalidArgument(strCat(quote(path), " holds the function ",
                                  quote(file.functionName), ", and not ",
                                  quote(plan.function)));
  if (plan.ignoreDevices || plan.softPlacement)
    return invalidArgument(quote(path) +
                           " is placed already; --devices renames its devices");
  if (plan.replicate && !(std::ranges::all_of(file.arguments, isPerDevice) &&
                          std::ranges::all_of(file.results, isPerDevice)))
    return invalidArgument(quote(path) + " was not compiled with --replicate");
  return {};
}

static Result<Compilation> readCompiled(const CompileRequest &request) {
  Result<pdx::File> file = pdx::read(request.source);
  if (!file)
    return Error{file.error().code, strCat("cannot load ", quote(request.path),
                                           ": ", file.error().message)};
  if (Status status = checkPlan(request.plan, *file, request.path); !status)
    return status.error();
  return Compilation{std::move(*file)};
}

static Result<Compilation> getProgram(const std::string &path, const Plan &plan,
                                      std::span<const Input> inputs,
                                      bool &isPdx) {
  Result<std::string> bytes = readFile(path);
  if (!bytes)
    return bytes.error();
  CompileRequest request{path, *bytes, plan};
  isPdx = pdx::hasMagic(*bytes);
  if (isPdx)
    return readCompiled(request);

  for (const Input &input : inputs) {
    std::vector<TensorSpec> &types = request.inputTypes.emplace_back();
    for (const HostTensor &value : input.values)
      types.push_back(value.type);
  }
  Result<std::filesystem::path> compiler = findCompiler();
  if (!compiler)
    return compiler.error();
  return compile(*compiler, request,
                 CompileCache(CompileCache::getDefaultDirectory()));
}

/// Times the calls, and returns the line that reports them.
static Result<std::string> benchmark(Call &call, const RunOptions &options,
                                     Milliseconds compileTime) {
  std::vector<Clock::duration> times(options.timedCalls);
  for (Clock::duration &time : times) {
    Clock::time_point start = Clock::now();
    Status status = call.run(options.call);
    time = Clock::now() - start;
    if (!status)
      return status.error();
  }
  std::ranges::sort(times);
  size_t count = times.size();
  Microseconds median =
      Microseconds(times[(count - 1) / 2] + times[count / 2]) / 2;

  std::array<char, 160> line;
  std::snprintf(line.data(), line.size(),
                "{\"median_us\": %.3f, \"min_us\": %.3f, \"compile_ms\": %g, "
                "\"calls\": %zu}\n",
                median.count(), Microseconds(times[0]).count(),
                compileTime.count(), count);
  return std::string(line.data());
}

static Status execute(const Executable &executable, std::vector<Input> inputs,
                      const RunOptions &options, Milliseconds compileTime) {
  Result<std::vector<ParallelTensor>> arguments =
      placeInputs(executable, std::move(inputs));
  if (!arguments)
    return arguments.error();
  Result<Call> call = executable.prepare(*arguments);
  if (!call)
    return call.error();
  if (Status status = call->run(options.call); !status)
    return status;
  Result<std::vector<Output>> outputs =
      collectOutputs(executable.getFile(), *arguments, call->getResults());
  if (!outputs)
    return outputs.error();

  // A timed call can fail too, so nothing is written before they are over.
  Result<std::string> timing = options.timedCalls
                                   ? benchmark(*call, options, compileTime)
                                   : std::string();
  if (!timing)
    return timing.error();
  Status status = options.outputDirectory
                      ? saveOutputs(*outputs, *options.outputDirectory)
                      : printOutputs(*outputs);
  return status ? writeFile("-", *timing) : status;
}

int run::runTool(int argc, const char *const *argv) {
  CommandLine commandLine = createCommandLine();
  if (std::optional<int> status = commandLine.parse(argc, argv))
    return *status;
  Result<RunOptions> options = RunOptions::fromCommandLine(commandLine);
  if (!options)
    return commandLine.reportUsage(options.error().message);
  Result<Plan> plan = Plan::fromCommandLine(commandLine);
  if (!plan)
    return commandLine.report(plan.error());
  Result<std::vector<Input>> inputs = readInputs(options->inputs);
  if (!inputs)
    return commandLine.report(inputs.error());

  bool isPdx = false;
  Clock::time_point start = Clock::now();
  Result<Compilation> program =
      getProgram(commandLine.getFile(), *plan, *inputs, isPdx);
  Milliseconds compileTime = Clock::now() - start;
  if (!program)
    return commandLine.report(program.error());
  if (!program->file)
    return program->exitStatus;

  // For source, the compiler has already seen the devices, and the program may
  // use others too.
  if (isPdx)
    compileTime = {};
  else
    plan->devices.clear();
  Result<Executable> executable =
      Executable::load(Context(), std::move(*program->file), plan->devices);
  if (!executable)
    return commandLine.report(executable.error());
  Status status =
      execute(*executable, std::move(*inputs), *options, compileTime);
  return status ? exitSuccess : commandLine.report(status.error());
}
