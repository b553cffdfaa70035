//===- Compiler.cpp - Compiling through pd-compile ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Compile/Compiler.h"

#include "Core/ContextState.h"
#include "ParallelDevice/Runtime/Core/Host.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"
#include "Process.h"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <dlfcn.h>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;
namespace fs = std::filesystem;

static Result<fs::path> findCompiler(const ContextOptions &options) {
  if (!options.compilerPath.empty())
    return fs::path(options.compilerPath);
  std::error_code error;
  std::vector<fs::path> folders = {
      fs::read_symlink("/proc/self/exe", error).parent_path()};
  // An installed library is in `lib` or in `lib/ARCH`.
  if (Dl_info library;
      dladdr(reinterpret_cast<void *>(findCompiler), &library) &&
      std::strstr(library.dli_fname, ".so"))
    for (const char *bin : {"../bin", "../../bin"})
      folders.push_back(fs::weakly_canonical(
          fs::path(library.dli_fname).parent_path() / bin, error));
  const char *path = std::getenv("PATH");
  for (const std::string &folder : splitSearchPath(path ? path : ""))
    folders.emplace_back(folder);
  for (const fs::path &folder : folders)
    if (fs::path file = folder / "pd-compile";
        !folder.empty() && fs::is_regular_file(file, error) &&
        access(file.c_str(), X_OK) == 0)
      return file;
  return Error{ErrorCode::NotFound,
               "cannot find pd-compile beside this program or on PATH; without "
               "it, only a .pdx file can run"};
}

/// The part of the command that decides the reply.
static std::vector<std::string> getCommand(const fs::path &compiler,
                                           const std::string &file,
                                           const CompileRequest &request) {
  std::vector<std::string> command = {compiler, file};
  for (std::string &argument : request.plan.toArguments())
    command.push_back(std::move(argument));
  for (auto [flag, isSet] :
       {std::pair("--single-op", request.isSingleOp),
        std::pair("--probe", request.instrumentation.probe),
        std::pair("--fixed-seeds", request.instrumentation.fixedSeeds),
        std::pair("--rounding-noise", request.instrumentation.roundingNoise)})
    if (isSet)
      command.emplace_back(flag);
  if (request.pjrt) {
    command.emplace_back("--pjrt");
    for (uint32_t index : request.pjrt->wholeResults)
      command.push_back(strCat("--whole-result=", index));
  }
  if (!request.lastPhase.empty())
    command.insert(command.end(),
                   {"--stop-after=" + request.lastPhase,
                    "--mlir-print-debuginfo", "--mlir-print-local-scope"});
  for (const std::vector<TensorSpec> &types : request.inputTypes) {
    command.emplace_back("--input-type");
    command.push_back(
        strJoin(types, ",", [](const TensorSpec &type) { return type.str(); }));
  }
  return command;
}

static std::string getCacheKey(const std::vector<std::string> &command,
                               const CompileRequest &request) {
  // No part holds a NUL, so different parts give different text.
  std::string key =
      strCat(fingerprint(request.source), '\0', getHostCpuIdentity(), '\0',
             strJoin(command, std::string_view("\0", 1)));
  // The first two decide which libdevice goes into a GPU's code.
  for (const char *name : {"CUDA_HOME", "CUDA_PATH", "PDEV_VERIFY_EACH"})
    if (const char *value = std::getenv(name))
      key += strCat('\0', value);
  std::vector<std::string> code = request.plan.compilerPlugins;
  code.push_back(command[0]);
  std::error_code error;
  for (const std::string &file : code)
    key += strCat('\0', fs::file_size(file, error), '\0',
                  fs::last_write_time(file, error).time_since_epoch().count());
  return fingerprint(key);
}

/// Whether the compiler, opening `path`, would find what we read there. It
/// would not in a pipe, nor in a name for one of our own descriptors.
static bool canReadAgain(const std::string &path) {
  std::error_code error;
  return path != "-" && fs::is_regular_file(path, error) &&
         !path.starts_with("/dev/std") && !path.starts_with("/dev/fd/");
}

static bool isUnchanged(const CompileRequest &request) {
  Result<std::string> now = readFile(request.path);
  return now && *now == request.source;
}

static Result<Compilation> readReply(std::string_view bytes, bool isIr) {
  Result<CompileReply> reply = CompileReply::decode(bytes);
  if (!reply)
    return reply.error();
  if (bytes.empty())
    return Compilation{std::nullopt, std::move(*reply)};
  if (isIr)
    return Compilation{.file = std::nullopt,
                       .reply = std::move(*reply),
                       .ir = std::string(bytes)};
  Result<pdx::File> file = pdx::read(bytes);
  if (!file)
    return file.error();
  return Compilation{std::move(*file), std::move(*reply)};
}

static Result<Compilation> getOutcome(const ProcessEnd &end, bool isIr) {
  if (end.signal)
    return Error{ErrorCode::System,
                 strCat("pd-compile was killed by signal ", end.signal, " (",
                        strsignal(end.signal), ')')};
  Result<Compilation> result = readReply(end.reply.bytes, isIr);
  bool hasFile = result && (result->file || result->ir);
  int status = end.exitStatus.value_or(hasFile ? exitSuccess : exitFailure);
  if (status == exitSuccess && !hasFile)
    return Error{ErrorCode::System,
                 strCat("pd-compile's output is unusable: ",
                        result ? "it has no program" : result.error().message)};
  bool isRefusal = (status == exitFailure || status == exitUsage) && !hasFile &&
                   (result || !end.printed.empty());
  if (status != exitSuccess && !isRefusal)
    return Error{ErrorCode::System,
                 strCat("pd-compile failed with status ", status,
                        end.printed.empty() ? "" : ": ", trim(end.printed))};
  // A crash leaves no reply, unless an error came before it.
  Compilation compiled = result ? std::move(*result) : Compilation();
  compiled.exitStatus = status;
  compiled.printed = end.printed;
  return compiled;
}

Result<Compilation> runtime::compile(const fs::path &compiler,
                                     const CompileRequest &request,
                                     const CompileCache &cache) {
  bool byPath = canReadAgain(request.path);
  std::string file =
      request.path.starts_with('-') ? "./" + request.path : request.path;
  std::vector<std::string> command =
      getCommand(compiler, byPath ? file : "-", request);
  std::string key = getCacheKey(command, request);
  if (std::optional<FileBytes> entry = cache.find(key))
    if (Result<Compilation> cached = readReply(entry->bytes, /*isIr=*/false);
        cached && cached->file)
      return cached;

  command.push_back(strCat("--reply-fd=", replyDescriptor));
  if (request.showsProgress)
    command.emplace_back("--progress");
  Result<ProcessEnd> end =
      runProcess(command, byPath ? "" : request.source, request.limits);
  if (!end)
    return end.error();
  Result<Compilation> result = getOutcome(*end, !request.lastPhase.empty());
  // An edit since we read the source would put the new program under the old
  // one's key.
  if (result && result->file && (!byPath || isUnchanged(request)))
    cache.store(key, end->reply.bytes);
  return result;
}

std::string Compilation::getMessages() const {
  return strJoin(reply.diagnostics, "", std::mem_fn(&Diagnostic::str)) +
         printed;
}

Error Compilation::getError() const {
  auto error = std::ranges::find(reply.diagnostics, Diagnostic::Severity::Error,
                                 &Diagnostic::severity);
  if (error == reply.diagnostics.end())
    return invalidArgument(std::string(trim(printed)));
  std::string text =
      strCat(escapeControls(error->message), '\n', error->excerpt);
  for (const Diagnostic &note : std::span(error + 1, reply.diagnostics.end()))
    text += note.str();
  return {ErrorCode::InvalidArgument, std::string(trim(text + printed)),
          escapeControls(error->location)};
}

Status Compilation::writeReports(std::span<const std::string> paths) {
  for (const std::string &path : paths) {
    const std::string &report = reply.reports.getForFile(path);
    if (path == "-")
      printed += report;
    else if (Status status = writeFile(path, report); !status)
      return status;
  }
  return {};
}

Result<Compilation> runtime::compile(const Context &context,
                                     CompileRequest request) {
  ContextState &state = context.getState();
  Result<fs::path> compiler = findCompiler(state.options);
  if (!compiler)
    return compiler.error();
  Plan &plan = request.plan;
  for (const std::string &type : state.devices.getCustomTypes())
    plan.deviceTypes.push_back(type);
  for (std::string &path : state.plugins.getCompilerPlugins())
    plan.compilerPlugins.push_back(std::move(path));

  // By the name that the compiler sees: the devices that it stands for, in
  // turn.
  std::map<DeviceName, std::deque<DeviceName>> actualNames;
  for (DeviceName &name : plan.devices) {
    Result<DeviceRef> device = context.getDevice(name);
    if (!device)
      return device.error();
    name = (*device)->getBacking().getName();
    actualNames[name].push_back((*device)->getName());
  }

  Result<Compilation> result = compile(
      *compiler, request, CompileCache(CompileCache::getDefaultDirectory()));
  if (!result || !result->file)
    return result;
  for (pdx::Device &device : result->file->devices) {
    auto names = actualNames.find(device.name);
    if (names == actualNames.end())
      continue;
    device.name = names->second.front();
    if (names->second.size() > 1)
      names->second.pop_front();
  }
  return result;
}
