//===- Driver.cpp - The steps of pd-run -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include "Inputs.h"
#include "Options.h"
#include "Outputs.h"
#include "ParallelDevice/Runtime/Compile/Verify.h"
#include "ParallelDevice/Runtime/Execution/Trace.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"
#include "Steps.h"
#include "Tasks.h"

#include "ParallelDevice/Runtime/Core/Gpus.h"
#include "ParallelDevice/Runtime/Core/LogicalDevice.h"
#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <set>
#include <unistd.h>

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

static Result<Compilation> readCompiled(const CompileRequest &request,
                                        const CommandLine &commandLine) {
  for (const char *flag :
       {"--target-cpu", "--gpu-arch", "--allow-tf32", "--mesh", "--shard",
        "--memory-limit", "--one-device", "--report", "--verify",
        "--compiler-plugin"})
    if (commandLine.has(flag))
      return invalidArgument(strCat(flag, " needs source, and ",
                                    quote(request.path),
                                    " is already compiled"));
  Result<pdx::File> file = pdx::read(request.source);
  if (!file)
    return Error{file.error().code, strCat("cannot load ", quote(request.path),
                                           ": ", file.error().message)};
  if (Status status = checkPlan(request.plan, *file, request.path); !status)
    return status.error();
  return Compilation{std::move(*file)};
}

static int getRank(const Context &context) {
  return context.getCluster() ? context.getCluster()->getRank() : 0;
}

static Result<Compilation> compileSource(const Context &context,
                                         const CompileRequest &request,
                                         std::span<const std::string> reports) {
  Result<Compilation> result = compile(context, request);
  if (!result || (result->file && getRank(context) != 0))
    return result;
  Status status = result->file ? result->writeReports(reports) : Status();
  std::string messages = result->getMessages();
  std::fwrite(messages.data(), 1, messages.size(), stderr);
  if (!status)
    return status.error();
  return result;
}

/// One task on each machine goes first, and the others find its result in the
/// cache.
static Result<Compilation> compileInTurn(const Context &context,
                                         const CompileRequest &request,
                                         std::span<const std::string> reports) {
  Cluster *cluster = context.getCluster();
  if (Status status =
          !cluster || cluster->isFirstOnHost() ? Status() : cluster->share({});
      !status)
    return status.error();
  Result<Compilation> result = compileSource(context, request, reports);
  if (cluster && cluster->isFirstOnHost() && result && result->file)
    if (Status status = cluster->share({}); !status)
      return status.error();
  return result;
}

static Manifest getManifest(const CompileRequest &request,
                            const RunOptions &options) {
  Manifest manifest = {
      {"the program's checksum", fingerprint(request.source)},
      {"the plan", quote(strJoin(request.plan.toArguments(), " "))},
      {"the calls to make",
       strCat("--steps ", options.steps, " --benchmark ", options.timedCalls,
              options.verify ? " --verify" : "")},
      {"the folder for outputs", quote(options.outputDirectory.value_or(""))},
      {"the checkpoints",
       options.checkpoint
           ? strCat(quote(*options.checkpoint), " every ",
                    std::min(options.checkpointEvery, options.steps),
                    options.adoptsCheckpoint ? ", adopted" : "")
           : ""}};
  for (size_t i = 0; i < request.inputTypes.size(); ++i)
    manifest.emplace_back(
        strCat("the type of input ", i),
        strJoin(request.inputTypes[i], ",", std::mem_fn(&TensorSpec::str)));
  return manifest;
}

static Result<Context> createContext(const RunOptions &options) {
  Result<Context> context = Context::create(options.context);
  for (const std::string &path : options.plugins)
    if (Status status = context ? context->loadPlugin(path) : Status(); !status)
      return status.error();
  return context;
}

/// The trace of a call that fails is written too, since it shows where.
static Status runCall(const Context &context, Call &call, CallOptions options,
                      std::optional<std::filesystem::path> tracePath) {
  if (int rank = tracePath ? getRank(context) : 0)
    tracePath->replace_extension(
        strCat('.', rank, tracePath->extension().string()));
  Trace trace;
  options.trace = tracePath ? &trace : nullptr;
  Status status = call.run(options);
  Status written = tracePath ? writeFile(*tracePath, trace.toJson()) : Status();
  return status ? written : status;
}

/// The arguments that some program prepares, which timed calls do not repeat.
static std::set<size_t> findWeights(const pdx::File &file) {
  std::vector<std::vector<size_t>> onDevices(file.devices.size());
  for (size_t i = 0; i < file.arguments.size(); ++i)
    for (const pdx::Component &component : file.arguments[i].components)
      onDevices[component.device].push_back(i);
  std::set<size_t> weights;
  for (size_t i = 0; i < onDevices.size(); ++i)
    if (std::optional<uint32_t> program = file.devices[i].program)
      for (const pdx::Preparation &each : file.programs[*program].preparations)
        for (uint32_t position : each.arguments)
          weights.insert(onDevices[i][position]);
  return weights;
}

/// The fields for what the simulator has done in each of so many calls, if it
/// has taken part.
static std::string describeWork(const SimulatorCounts &before, size_t calls) {
  SimulatorCounts after = getSimulatorCounts().value_or(before);
  std::string text;
  if (after.hostWaits == before.hostWaits)
    return text;
  for (auto [name, field] :
       {std::pair("total_steps", &SimulatorCounts::totalSteps),
        {"longest_thread_steps", &SimulatorCounts::longestThreadSteps},
        {"kernels", &SimulatorCounts::kernels},
        {"graphs", &SimulatorCounts::graphs},
        {"host_waits", &SimulatorCounts::hostWaits}})
    text += strCat(", \"", name,
                   "\": ", (after.*field - before.*field + calls / 2) / calls);
  return text;
}

/// Times the calls, and returns the line that reports them.
static Result<std::string> benchmark(const Context &context, Call &call,
                                     const std::set<size_t> &weights,
                                     const RunOptions &options,
                                     Milliseconds compileTime) {
  std::optional<SimulatorCounts> before = getSimulatorCounts();
  std::vector<Clock::duration> times(options.timedCalls);
  for (Clock::duration &time : times) {
    Clock::time_point start = Clock::now();
    Status status = call.run(options.call);
    time = Clock::now() - start;
    if (!status)
      return status.error();
  }
  std::string work = before ? describeWork(*before, times.size()) : "";
  if (options.trace)
    if (Status status = runCall(context, call, options.call, options.trace);
        !status)
      return status.error();
  std::ranges::sort(times);
  size_t count = times.size();
  Microseconds median =
      Microseconds(times[(count - 1) / 2] + times[count / 2]) / 2;

  std::array<char, 160> line;
  std::snprintf(line.data(), line.size(),
                "{\"median_us\": %.3f, \"min_us\": %.3f, \"compile_ms\": %g, "
                "\"calls\": %zu",
                median.count(), Microseconds(times[0]).count(),
                compileTime.count(), count);
  return strCat(line.data(), work, ", \"weights\": [", strJoin(weights, ", "),
                "]}\n");
}

/// `then` gets the call once its first results have been taken.
static Result<std::vector<Output>>
execute(const Context &context, pdx::File file,
        const std::vector<DeviceName> &devices, std::vector<Input> inputs,
        const RunOptions &options,
        const std::function<Status(Call &)> &then = nullptr) {
  Result<Executable> executable =
      Executable::load(context, std::move(file), devices);
  if (!executable)
    return executable.error();
  if (Status status = completeInputs(*executable, inputs); !status)
    return status.error();
  Result<Resumed> resumed = resume(context, *executable, options, inputs);
  if (!resumed)
    return resumed.error();
  bool isDone = resumed->steps == options.steps;
  if (isDone && getRank(context) == 0)
    std::fputs(resumed->results.empty()
                   ? "pd-run: note: the checkpoint is of the last step, so "
                     "there are variables but no results\n"
                   : "pd-run: note: the checkpoint is of the last step, so the "
                     "results are those that it holds\n",
               stderr);
  Result<std::vector<ParallelTensor>> arguments =
      placeInputs(*executable, std::move(inputs));
  if (!arguments)
    return arguments.error();
  Result<Call> call = executable->prepare(*arguments);
  if (!call)
    return call.error();
  for (int64_t step = resumed->steps; step++ < options.steps;) {
    Status status =
        runCall(context, *call, options.call,
                options.timedCalls || step < options.steps ? std::nullopt
                                                           : options.trace);
    if (status)
      status = saveIfDue(context, *executable, *arguments, call->getResults(),
                         options, step, *resumed);
    if (!status)
      return status.error();
  }
  // With --verify every task compares, so that they stay in step.
  Result<std::vector<Output>> outputs =
      collectOutputs(executable->getFile(), *arguments,
                     std::span(call->getResults())
                         .first(isDone ? 0 : call->getResults().size()),
                     options.verify ? std::nullopt : std::optional(0));
  if (!outputs)
    return outputs;
  outputs->insert(outputs->begin(),
                  std::move_iterator(resumed->results.begin()),
                  std::move_iterator(resumed->results.end()));
  if (Status status = then ? then(*call) : Status(); !status)
    return status.error();
  return outputs;
}

/// Nothing is written until the timed calls and the comparison, which can fail
/// too, are over.
static Status runProgram(const Context &context, pdx::File file,
                         const CompileRequest &request,
                         std::vector<Input> inputs, const RunOptions &options,
                         Milliseconds compileTime) {
  bool writes = getRank(context) == 0;
  if (Status status = writes ? checkDestinations(options) : Status(); !status)
    return status;
  Result<std::set<std::string>> inputFiles =
      writes && options.outputDirectory
          ? findInputsToKeep(*options.outputDirectory, file, inputs)
          : std::set<std::string>();
  if (!inputFiles)
    return inputFiles.error();
  Result<std::optional<PathLock>> lock = lockCheckpoint(context, options);
  if (!lock)
    return lock.error();
  bool expectsResults = !file.results.empty();

  std::vector<Input> kept = options.verify ? inputs : std::vector<Input>();
  std::string lastLines;
  std::set<size_t> weights = findWeights(file);
  auto time = [&](Call &call) -> Status {
    Result<std::string> timing =
        options.timedCalls
            ? benchmark(context, call, weights, options, compileTime)
            : std::string();
    if (!timing)
      return timing.error();
    lastLines = *timing;
    return {};
  };
  // For source, the compiler has already seen the devices, and the program may
  // use others too.
  Result<std::vector<Output>> outputs =
      execute(context, std::move(file),
              pdx::hasMagic(request.source) ? request.plan.devices
                                            : std::vector<DeviceName>(),
              std::move(inputs), options, time);
  if (!outputs)
    return outputs.error();
  if (options.verify) {
    auto rerun = [&](pdx::File other) {
      RunOptions untraced = options;
      untraced.trace.reset();
      return execute(context, std::move(other), {}, kept, untraced);
    };
    if (Status status = verify(context, request, *outputs, rerun); !status)
      return status;
    lastLines.insert(0, strCat("verified ", countOf(outputs->size(), "value"),
                               " against one device\n"));
  }
  // A task that has failed by now must keep the first one from writing.
  Cluster *cluster = context.getCluster();
  Status status = cluster ? cluster->share({}) : Status();
  if (status && writes) {
    bool hasResults =
        !expectsResults ||
        (!outputs->empty() && outputs->front().name.starts_with("result_"));
    status = options.outputDirectory
                 ? saveOutputs(*outputs, *options.outputDirectory,
                               std::move(*inputFiles), hasResults)
                 : printOutputs(*outputs);
    if (status)
      status = writeFile("-", lastLines);
  }
  return cluster ? cluster->share(status) : status;
}

/// Gives the exit status, unless there is an error to report.
static Result<int> runFile(const CommandLine &commandLine,
                           const Context &context, const Plan &plan,
                           const RunOptions &options) {
  Clock::time_point start = Clock::now();
  Result<std::string> bytes = readProgram(commandLine.getFile());
  Milliseconds readTime = Clock::now() - start;
  // A launcher's variables alone ask for nothing: children inherit them, and
  // MPI starts only once for each rank. Joining comes early, so that every
  // error below reaches the other tasks.
  if (commandLine.has("--cluster") ||
      (Cluster::isLaunched() &&
       namesTask(plan, bytes ? *bytes : std::string_view())))
    if (Result<Cluster *> cluster =
            context.joinCluster(options.context.cluster);
        !cluster)
      return cluster.error();
  Result<std::vector<Input>> inputs = readInputs(options.inputs);
  if (!inputs)
    return inputs.error();

  start = Clock::now();
  if (getRank(context) != 0 && commandLine.getFile() == "-")
    return invalidArgument("only rank 0 has standard input; name a file");
  if (!bytes)
    return bytes.error();
  CompileRequest request{commandLine.getFile(), *bytes, plan};
  for (const Input &input : *inputs)
    request.inputTypes.push_back(input.getTypes());
  Cluster *cluster = context.getCluster();
  if (Status status =
          cluster ? cluster->agree(getManifest(request, options)) : Status();
      !status)
    return status.error();
  request.showsProgress = isatty(STDERR_FILENO);
  bool isPdx = pdx::hasMagic(*bytes);
  Result<Compilation> program =
      isPdx ? readCompiled(request, commandLine)
            : compileInTurn(context, request, options.reports);
  Milliseconds compileTime =
      isPdx ? Milliseconds() : readTime + Milliseconds(Clock::now() - start);
  if (!program)
    return program.error();
  if (!program->file) {
    if (cluster)
      cluster->leave(program->getError());
    return program->exitStatus;
  }
  // Only the compiler knows for certain which devices source uses.
  if (!cluster && !isPdx && Cluster::isLaunched() && usesTask(*program->file)) {
    Result<Cluster *> joined = context.joinCluster(options.context.cluster);
    if (Status status = joined ? (*joined)->agree(getManifest(request, options))
                               : joined.error();
        !status)
      return status.error();
  }
  if (Status status = runProgram(context, std::move(*program->file), request,
                                 std::move(*inputs), options, compileTime);
      !status)
    return status.error();
  return exitSuccess;
}

static Status listDevices(const Context &context) {
  auto devices = context.listDevices();
  if (!devices)
    return devices.error();
  std::string names = strJoin(*devices, " ", [](const LogicalDevice *device) {
    return device->name.shortStr();
  });
  return writeFile("-", strCat("devices: ", names, '\n', describeGpus()));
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
  Result<Context> context = createContext(*options);
  if (!context)
    return commandLine.report(context.error());
  if (commandLine.has("--list-devices")) {
    Status listed = listDevices(*context);
    return listed ? 0 : commandLine.report(listed.error());
  }
  Result<int> status = runFile(commandLine, *context, *plan, *options);
  if (status)
    return *status;
  int code = commandLine.report(status.error());
  if (Cluster *cluster = context->getCluster())
    cluster->leave(status.error());
  return code;
}
