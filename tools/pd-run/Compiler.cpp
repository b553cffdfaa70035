//===- Compiler.cpp - Compiling through pd-compile ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler.h"

#include "ParallelDevice/Runtime/Host.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"
#include "Process.h"

#include <cstdlib>
#include <cstring>
#include <unistd.h>

using namespace pd;
using namespace pd::run;
namespace fs = std::filesystem;

Result<fs::path> run::findCompiler() {
  std::error_code error;
  std::string folders = fs::read_symlink("/proc/self/exe", error).parent_path();
  if (const char *path = std::getenv("PATH"))
    folders += strCat(':', path);
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = folders.find(':', start);
    fs::path folder = folders.substr(start, end - start);
    fs::path file = folder / "pd-compile";
    if (!folder.empty() && fs::is_regular_file(file, error) &&
        access(file.c_str(), X_OK) == 0)
      return file;
  }
  return Error{ErrorCode::NotFound,
               "cannot find pd-compile beside pd-run or on PATH; without it, "
               "only a .pdx file can run"};
}

/// The command, up to the output file.
static std::vector<std::string> getCommand(const fs::path &compiler,
                                           const std::string &file,
                                           const CompileRequest &request) {
  std::vector<std::string> command = {compiler, file};
  for (std::string &argument : request.plan.toArguments())
    command.push_back(std::move(argument));
  for (const std::vector<TensorSpec> &types : request.inputTypes) {
    command.emplace_back("--input-type");
    command.push_back(
        strJoin(types, ",", [](const TensorSpec &type) { return type.str(); }));
  }
  return command;
}

static std::string getCacheKey(const std::vector<std::string> &command,
                               std::string_view source) {
  std::error_code error;
  const std::string &compiler = command[0];
  // No part holds a NUL, so different parts give different text.
  return fingerprint(
      strCat(fingerprint(source), '\0', runtime::getHostCpuIdentity(), '\0',
             fs::file_size(compiler, error), '\0',
             fs::last_write_time(compiler, error).time_since_epoch().count(),
             '\0', strJoin(command, std::string_view("\0", 1))));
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

Result<Compilation> run::compile(const fs::path &compiler,
                                 const CompileRequest &request,
                                 const CompileCache &cache) {
  bool byPath = canReadAgain(request.path);
  std::string file =
      request.path.starts_with('-') ? "./" + request.path : request.path;
  std::vector<std::string> command =
      getCommand(compiler, byPath ? file : "-", request);
  std::string key = getCacheKey(command, request.source);
  bool isCached = request.extraArguments.empty();
  command.insert(command.end(), request.extraArguments.begin(),
                 request.extraArguments.end());
  if (std::optional<pdx::File> cached =
          isCached ? cache.find(key) : std::nullopt)
    return Compilation{std::move(cached)};

  Result<TemporaryDirectory> directory = TemporaryDirectory::create();
  if (!directory)
    return directory.error();
  std::string output = directory->getPath() + "/program.pdx";
  command.insert(command.end(), {"-o", output});
  Result<ProcessEnd> end = runProcess(command, byPath ? "" : request.source);
  if (!end)
    return end.error();
  if (end->signal)
    return Error{ErrorCode::System,
                 strCat("pd-compile was killed by signal ", end->signal, " (",
                        strsignal(end->signal), ')')};
  if (end->printed &&
      (end->exitStatus == exitFailure || end->exitStatus == exitUsage))
    return Compilation{std::nullopt, end->exitStatus};
  if (end->exitStatus != exitSuccess)
    return Error{ErrorCode::System,
                 strCat("pd-compile failed with status ", end->exitStatus)};

  Result<std::string> bytes = readFile(output);
  Result<pdx::File> compiled = bytes ? pdx::read(*bytes) : bytes.error();
  if (!compiled)
    return Error{compiled.error().code, "pd-compile's output is unusable: " +
                                            compiled.error().message};
  // A hit would hide the warnings, and an edit since we read the source would
  // put the new program under the old one's key.
  if (isCached && !end->printed && (!byPath || isUnchanged(request)))
    cache.store(key, *bytes);
  return Compilation{std::move(*compiled)};
}
