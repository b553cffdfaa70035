//===- Crashes.cpp - How the tools end after a fault ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Compiler/Crashes.h"

#include "ParallelDevice/Support/CommandLine.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <csignal>

using namespace mlir;

static const char *toolName, *crashReason;

[[noreturn]] static void exitWith(const char *reason) {
  llvm::errs() << toolName << ": error: "
               << (reason ? reason
                          : "internal error; please report it with the program "
                            "and this trace")
               << '\n';
  if (!reason)
    llvm::sys::PrintStackTrace(llvm::errs());
  std::_Exit(pd::exitFailure);
}

void pdev::exitOnCrash(const char *tool) {
  toolName = tool;
  // LLVM would take these too, and then they would leave our temporary files.
  std::array<std::pair<int, struct sigaction>, 3> kept = {
      {{SIGHUP, {}}, {SIGINT, {}}, {SIGTERM, {}}}};
  for (auto &[number, action] : kept)
    sigaction(number, nullptr, &action);
  llvm::sys::AddSignalHandler([](void *) { exitWith(crashReason); }, nullptr);
  for (const auto &[number, action] : kept)
    sigaction(number, &action, nullptr);
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) {
    exitWith(crashReason ? crashReason : "out of memory");
  });
  llvm::install_out_of_memory_new_handler();
  // A closed pipe and a file size limit then come back as errors from `write`.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void pdev::setCrashReason(const char *reason) { crashReason = reason; }
