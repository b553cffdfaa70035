//===- pd-run.cpp - Runs a program on its devices -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"
#include "ParallelDevice/Support/CommandLine.h"

#include <array>
#include <csignal>
#include <malloc.h>
#include <new>
#include <string_view>
#include <unistd.h>

/// Safe in a signal handler, and without memory.
static int complain(std::string_view message) {
  [[maybe_unused]] ssize_t count =
      write(STDERR_FILENO, message.data(), message.size());
  return pd::exitFailure;
}

/// Callers are promised an exit status, and never a signal.
static void handleSignals() {
  // A closed pipe and a file size limit then come back as errors from `write`.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Left ignored by our parent, this would lose the compiler's exit status.
  std::signal(SIGCHLD, SIG_DFL);

  static std::array<char, 64 << 10> memory;
  stack_t stack = {.ss_sp = memory.data(), .ss_size = memory.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int) {
    _exit(complain("pd-run: internal error: the program crashed\n"));
  };
  for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    sigaction(signal, &action, nullptr);
}

int main(int argc, char **argv) {
  // Otherwise glibc learns to keep large blocks, such as those of the inputs,
  // after they are freed.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  handleSignals();
  try {
    return pd::run::runTool(argc, argv);
  } catch (const std::bad_alloc &) {
    return complain("pd-run: error: out of memory\n");
  }
}
