//===- PathLock.cpp - Keeps two runs from writing the same files ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PathLock.h"

#include "ParallelDevice/Support/Hash.h"

#include <fcntl.h>
#include <filesystem>
#include <random>
#include <thread>

using namespace pd;
using namespace pd::run;
namespace fs = std::filesystem;

std::optional<PathLock> PathLock::tryToAcquire(const std::string &given) {
  std::error_code ignored;
  fs::path path = fs::weakly_canonical(fs::absolute(given, ignored), ignored);
  FileDescriptor folder(
      open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // A name stands for one byte of its folder. A folder admits only read locks,
  // so each process takes one, and gives way if it then finds another's.
  struct flock own = {};
  own.l_type = F_RDLCK;
  own.l_start = static_cast<off_t>(checksum(path.filename().native()) >> 2);
  own.l_len = 1;
  struct flock other = own;
  other.l_type = F_WRLCK;
  if (fcntl(folder.get(), F_OFD_SETLK, &own) == 0 &&
      fcntl(folder.get(), F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK)
    return std::nullopt;
  return PathLock(std::move(folder));
}

PathLock PathLock::acquire(const std::string &path) {
  // Two that gave way to each other must not come back together.
  for (std::random_device random;;) {
    if (std::optional<PathLock> lock = tryToAcquire(path))
      return std::move(*lock);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 50'000));
  }
}
