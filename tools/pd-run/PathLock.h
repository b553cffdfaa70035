//===- PathLock.h - Keeps two runs from writing the same files ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_TOOLS_PD_RUN_PATHLOCK_H
#define PARALLELDEVICE_TOOLS_PD_RUN_PATHLOCK_H

#include "ParallelDevice/Support/Files.h"

namespace pd::run {

/// An advisory lock on a name in a folder, among the processes of one machine.
/// The name need not exist, and nothing is written, so a kill leaves no trace.
/// Where the folder cannot be locked, everyone gets the lock.
class PathLock {
public:
  /// Nothing if another process holds it.
  static std::optional<PathLock> tryToAcquire(const std::string &path);
  static PathLock acquire(const std::string &path);

private:
  explicit PathLock(FileDescriptor folder) : folder(std::move(folder)) {}

  FileDescriptor folder;
};

} // namespace pd::run

#endif // PARALLELDEVICE_TOOLS_PD_RUN_PATHLOCK_H
