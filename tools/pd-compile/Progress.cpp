//===- Progress.cpp - A line on the terminal during a long compile --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Progress.h"

#include "ParallelDevice/Support/Strings.h"

#include <cstdlib>
#include <fcntl.h>
#include <unistd.h>

using namespace mlir::pdev;

static constexpr std::string_view eraseLine = "\r\x1b[K";

/// Not standard error, which pd-run reads.
static int openTerminal() {
  const char *kind = std::getenv("TERM");
  return kind && std::string_view(kind) != "dumb"
             ? open("/dev/tty", O_WRONLY | O_CLOEXEC)
             : -1;
}

Progress::Progress(bool isWanted) : terminal(isWanted ? openTerminal() : -1) {
  if (terminal)
    thread = std::thread(&Progress::show, this);
}

void Progress::finish() {
  {
    std::unique_lock lock = hide();
    isOver = true;
  }
  ended.notify_one();
  if (thread.joinable())
    thread.join();
}

void Progress::show() {
  std::unique_lock lock(mutex);
  for (int seconds = 1;
       !ended.wait_for(lock, std::chrono::seconds(1), [&] { return isOver; });
       ++seconds) {
    // A job in the background leaves the terminal to others.
    if (tcgetpgrp(terminal.get()) != getpgrp())
      continue;
    isVisible = true;
    (void)pd::writeAll(
        terminal.get(), "",
        pd::strCat(eraseLine, "compiling for ", seconds, " s: ", stage));
  }
}

void Progress::setStage(std::string_view name) {
  std::lock_guard lock(mutex);
  stage = name;
}

std::unique_lock<std::mutex> Progress::hide() {
  std::unique_lock lock(mutex);
  if (std::exchange(isVisible, false))
    (void)pd::writeAll(terminal.get(), "", eraseLine);
  return lock;
}
