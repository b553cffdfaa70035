//===- Temporary.h - Files that must not outlive us -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_TEMPORARY_H
#define PARALLELDEVICE_SUPPORT_TEMPORARY_H

#include "ParallelDevice/Support/Files.h"

#include <filesystem>

namespace pd {

/// A file or a folder named `.pdev-PID-N.tmp`. It is removed when it is
/// destroyed, when the process exits, and when SIGHUP, SIGINT or SIGTERM ends
/// the process. After any other death, the next process that makes one in the
/// same folder removes it.
class Temporary {
public:
  enum class Kind { File, Folder };

  /// Gives null, and sets `errno`, on failure.
  static std::unique_ptr<Temporary> create(const std::filesystem::path &folder,
                                           Kind kind, unsigned permissions);
  Temporary(const Temporary &) = delete;
  Temporary &operator=(const Temporary &) = delete;
  ~Temporary();

  /// Absolute.
  const std::string &getPath() const { return path; }
  /// A file's is open for writing.
  int getDescriptor() const { return descriptor.get(); }
  /// Ends the writing. False, with `errno`, if some of it failed late.
  bool close();

private:
  Temporary(std::string folder, Kind kind, unsigned permissions);

  std::string folder, path;
  /// It holds a lock, which tells other processes that the owner is alive.
  FileDescriptor descriptor;
};

/// While one exists, a signal that would remove temporaries and end the process
/// waits. For a few system calls that belong together.
class TerminationDelay {
public:
  TerminationDelay();
  TerminationDelay(const TerminationDelay &) = delete;
  TerminationDelay &operator=(const TerminationDelay &) = delete;
  ~TerminationDelay();
};

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_TEMPORARY_H
