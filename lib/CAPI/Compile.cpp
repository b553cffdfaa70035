//===- Compile.cpp - Compiling and verifying source -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Executable.h"
#include "ParallelDevice/Runtime/Compile/Verify.h"
#include "ParallelDevice/Runtime/IO/Distribution.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/UserFiles.h"

using namespace pd;
using namespace pd::capi;
using namespace pd::runtime;

namespace {
/// A request, with the text that it points to.
struct Source {
  Source(const Context &context, const pdev_source_t *given,
         const pdev_limits_t *limits);
  Source(const Source &) = delete;

  std::string text;
  CompileRequest request;
  std::vector<std::string> reportPaths;
  const LogicalDevice *device;
};
} // namespace

static void readFlags(std::span<const char *const> flags,
                      CompileRequest &request,
                      std::vector<std::string> &reportPaths) {
  for (const char *flag : flags)
    use(flag, "a flag");
  CommandLine commandLine("", "", "", "");
  Plan::addOptions(commandLine);
  commandLine.add({"--input-type", "TYPES", "", /*repeatable=*/true});
  check(commandLine.parseFlags(flags));
  check(Plan::checkUsage(commandLine));
  request.plan = take(Plan::fromCommandLine(commandLine));
  for (const auto &[name, value] : commandLine.getOccurrences()) {
    if (name == "--report")
      reportPaths.push_back(value);
    if (name != "--input-type")
      continue;
    std::vector<TensorSpec> &types = request.inputTypes.emplace_back();
    for (const std::string &item : splitList(value))
      types.push_back(take(TensorSpec::parse(item)));
  }
}

Source::Source(const Context &context, const pdev_source_t *given,
               const pdev_limits_t *limits) {
  pdev_source_t source = useSized(&use(given, "source"), "source");
  if (!source.path == !source.text)
    reject("a source needs either a path or text");
  readFlags(use(source.flags, source.flag_count, "source.flags"), request,
            reportPaths);
  if (source.device && !request.plan.devices.empty())
    reject("a source has either a device or --devices");
  if (source.device)
    request.plan.devices = getLeafNames(context, source.device);
  device = unwrap(source.device);
  request.path = source.path ? source.path : "-";
  if (source.path)
    request.source = text = take(readProgram(source.path));
  else
    request.source = {source.text, source.text_size};
  request.limits = useLimits(limits);
}

static Compilation compileOrThrow(const Context &context,
                                  const Source &source) {
  Compilation compiled = take(compile(context, source.request));
  if (!compiled.file)
    throw compiled.getError();
  check(compiled.writeReports(source.reportPaths));
  return compiled;
}

static pdev_executable_t load(const Context &context, Compilation compiled,
                              const LogicalDevice *device) {
  Executable executable =
      take(Executable::load(context, std::move(*compiled.file)));
  return {{},
          take(Function::create(context, executable, device)),
          compiled.getMessages(),
          std::move(compiled.reply.reports)};
}

pdev_status_t *pdev_executable_compile(pdev_context_t *context,
                                       const pdev_source_t *given,
                                       const pdev_limits_t *limits,
                                       pdev_executable_t **out) {
  return give(out, [&] {
    const Context &owner = use(context, "context").value;
    Source source(owner, given, limits);
    return new pdev_executable_t(
        load(owner, compileOrThrow(owner, source), source.device));
  });
}

pdev_status_t *pdev_source_get_ir(pdev_context_t *context,
                                  const pdev_source_t *given, const char *phase,
                                  const pdev_limits_t *limits, char **out) {
  return give(out, [&] {
    const Context &owner = use(context, "context").value;
    Source source(owner, given, limits);
    source.request.lastPhase = &use(phase, "phase");
    if (source.request.lastPhase.empty())
      reject("the phase needs a name");
    Compilation compiled = take(compile(owner, source.request));
    if (!compiled.ir)
      throw compiled.getError();
    return copyString(*compiled.ir);
  });
}

pdev_status_t *pdev_source_export(pdev_context_t *context,
                                  const pdev_source_t *given,
                                  pdev_tensor_t *const *values, size_t count,
                                  const char *path,
                                  const pdev_limits_t *limits) {
  return guard([&] {
    const Context &owner = use(context, "context").value;
    pdx::File file = *compileOrThrow(owner, Source(owner, given, limits)).file;
    size_t inputs = file.arguments.size();
    while (inputs > 0 && file.arguments[inputs - 1].initialValue)
      --inputs;
    if (count > inputs)
      reject("there are ", count, " values for ", countOf(inputs, "input"));
    size_t index = inputs - count;
    for (const Handle &value : useTensors(values, count)) {
      HostView view = take(value.view());
      pdx::Parameter &argument = file.arguments[index];
      if (view.type != getHostType(argument, 0))
        reject("argument ", index, " is no tensor<", view.type.str(), ">");
      argument.initialValue = {view.type, std::string(view.bytes)};
      ++index;
    }
    check(writeFile(&use(path, "path"), pdx::write(file)));
  });
}

/// `values` are no variables, so the call gets copies of its own.
static Result<std::vector<Output>> runOnCopies(const Context &context,
                                               pdx::File program,
                                               std::span<const Handle> values,
                                               const Limits &limits) {
  std::shared_ptr function = load(context, {std::move(program)}, nullptr).value;
  std::vector<Handle> arguments;
  arguments.reserve(values.size());
  for (const Handle &value : values)
    arguments.push_back(take(function->place(arguments.size(), value)));
  std::vector<Handle> results = take(function->call(arguments, limits));

  const pdx::File &file = function->getExecutable().getFile();
  if (arguments.size() < file.arguments.size())
    std::ranges::copy(function->getHeld(), std::back_inserter(arguments));
  auto getPieces = [](std::span<const Handle> handles) {
    std::vector<ParallelTensor> all;
    for (const Handle &handle : handles) {
      std::span pieces = take(handle.getPieces());
      all.emplace_back(std::vector(pieces.begin(), pieces.end()));
    }
    return all;
  };
  return collectOutputs(file, getPieces(arguments), getPieces(results));
}

pdev_status_t *pdev_verify(pdev_context_t *context, const pdev_source_t *given,
                           pdev_tensor_t *const *arguments, size_t count,
                           const pdev_limits_t *limits) {
  return guard([&] {
    const Context &owner = use(context, "context").value;
    Source source(owner, given, limits);
    CompileRequest &request = source.request;
    if (request.plan.replicate)
      reject("verifying compares with one device, whose results a replicated "
             "function does not give");
    std::vector<Handle> values = useTensors(arguments, count);
    bool needsTypes = request.inputTypes.empty();
    for (Handle &value : values) {
      value = take(value.read(request.limits));
      if (needsTypes)
        request.inputTypes.push_back(take(value.getTypes()));
    }
    auto run = [&](pdx::File program) -> Result<std::vector<Output>> {
      try {
        return runOnCopies(owner, std::move(program), values, request.limits);
      } catch (const Error &error) {
        return error;
      }
    };
    std::vector<Output> outputs =
        take(run(*compileOrThrow(owner, source).file));
    check(verify(owner, request, outputs, run));
  });
}
