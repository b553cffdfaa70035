//===- Progress.h - A line on the terminal during a long compile ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_COMPILE_PROGRESS_H
#define PARALLELDEVICE_TOOLS_PD_COMPILE_PROGRESS_H

#include "ParallelDevice/Support/Files.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace mlir::pdev {

/// It stays silent for the first second, and erases its line at the end.
class Progress {
public:
  /// Without a terminal that can erase a line, it does nothing.
  explicit Progress(bool isWanted);
  ~Progress() { finish(); }

  void setStage(std::string_view name);
  void finish();
  /// Erases the line, and keeps it away while the result lives.
  [[nodiscard]] std::unique_lock<std::mutex> hide();

private:
  void show();

  pd::FileDescriptor terminal;
  std::mutex mutex;
  std::condition_variable ended;
  std::string stage = "parsing";
  bool isOver = false, isVisible = false;
  std::thread thread;
};

} // namespace mlir::pdev

#endif // PARALLELDEVICE_TOOLS_PD_COMPILE_PROGRESS_H
