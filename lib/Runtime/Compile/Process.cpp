//===- Process.cpp - Running another program ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Process.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Support/Files.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;

static Result<pid_t> spawn(std::vector<std::string> &command, int input,
                           int output, int reply) {
  std::vector<char *> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i)
    argv[i] = command[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, reply, replyDescriptor);
  pid_t child = 0;
  int error =
      posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (!error)
    return child;
  errno = error;
  return systemError("run", command[0]);
}

/// Reads until the end, or fails at `limits`.
static Status capture(int descriptor, std::string &text, const Limits &limits) {
  constexpr size_t most = 1 << 20;
  constexpr int pollMilliseconds = 20;
  std::array<char, 4096> buffer;
  while (true) {
    if (Status status = limits.check(); !status)
      return status;
    if (pollfd request = {descriptor, POLLIN};
        poll(&request, 1, pollMilliseconds) <= 0)
      continue;
    ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0 || (count < 0 && errno != EINTR))
      return {};
    if (count > 0 && text.size() < most)
      text.append(buffer.data(), count);
  }
}

/// Gives `child` a moment to remove its temporary files. Its end closes the
/// pipe `output`.
static void stop(pid_t child, int output) {
  constexpr int graceMilliseconds = 1000;
  kill(child, SIGTERM);
  pollfd request = {output, 0};
  poll(&request, 1, graceMilliseconds);
  kill(child, SIGKILL);
}

Result<ProcessEnd> runtime::runProcess(std::vector<std::string> command,
                                       std::string_view input,
                                       const Limits &limits) {
  Result<MemoryFile> inputFile = MemoryFile::create("pdev-input", input);
  if (!inputFile)
    return inputFile.error();
  std::array<int, 2> ends;
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return systemError("run", command[0]);
  FileDescriptor readEnd(ends[0]), writeEnd(ends[1]);
  // Made last, so that its number is none of those that the child's standard
  // streams take, even if ours are closed.
  Result<MemoryFile> replyFile = MemoryFile::create("pdev-reply");
  if (!replyFile)
    return replyFile.error();

  Result<pid_t> child = spawn(command, inputFile->getDescriptor(),
                              writeEnd.get(), replyFile->getDescriptor());
  if (!child)
    return child.error();
  close(writeEnd.release());
  ProcessEnd end;
  Status captured = catchOutOfMemory(
      [&] { return capture(readEnd.get(), end.printed, limits); });
  if (!captured)
    stop(*child, readEnd.get());

  int status = 0;
  pid_t waited = 0;
  do
    waited = waitpid(*child, &status, 0);
  while (waited < 0 && errno == EINTR);
  if (!captured)
    return captured.error();
  if (waited > 0 && WIFSIGNALED(status))
    end.signal = WTERMSIG(status);
  else if (waited > 0)
    end.exitStatus = WEXITSTATUS(status);
  Result<FileBytes> reply = mapFile(replyFile->getPath());
  if (!reply)
    return reply.error();
  end.reply = std::move(*reply);
  return end;
}
