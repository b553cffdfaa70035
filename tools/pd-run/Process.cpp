//===- Process.cpp - Running another program ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Process.h"

#include "ParallelDevice/Support/Files.h"

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace pd;
using namespace pd::run;

static Result<pid_t> spawn(std::vector<std::string> &command, int input,
                           int output) {
  std::vector<char *> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i)
    argv[i] = command[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  pid_t child = 0;
  int error =
      posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (!error)
    return child;
  errno = error;
  return systemError("run", command[0]);
}

/// Copies to standard error until the end. Returns whether there was anything.
static bool forward(int descriptor) {
  std::array<char, 4096> buffer;
  bool any = false;
  while (true) {
    ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR)
      continue;
    if (count <= 0)
      return any;
    any = true;
    // If this fails, there is nowhere left to say so.
    (void)writeAll(STDERR_FILENO, "<stderr>",
                   {buffer.data(), static_cast<size_t>(count)});
  }
}

Result<ProcessEnd> run::runProcess(std::vector<std::string> command,
                                   std::string_view input) {
  // Unlike a pipe, a file in memory takes any amount without blocking.
  FileDescriptor inputFile(memfd_create("pdev-input", MFD_CLOEXEC));
  std::array<int, 2> ends;
  if (!inputFile || pipe2(ends.data(), O_CLOEXEC) != 0)
    return systemError("run", command[0]);
  FileDescriptor readEnd(ends[0]), writeEnd(ends[1]);
  if (Status status = writeAll(inputFile.get(), "<stdin>", input); !status)
    return status.error();
  lseek(inputFile.get(), 0, SEEK_SET);

  Result<pid_t> child = spawn(command, inputFile.get(), writeEnd.get());
  if (!child)
    return child.error();
  close(writeEnd.release());
  bool printed = forward(readEnd.get());

  int status = 0;
  while (waitpid(*child, &status, 0) < 0)
    if (errno != EINTR)
      return systemError("wait for", command[0]);
  if (WIFSIGNALED(status))
    return ProcessEnd{0, WTERMSIG(status), printed};
  return ProcessEnd{WEXITSTATUS(status), 0, printed};
}
