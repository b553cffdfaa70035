//===- CompileCache.h - Compiled programs, kept on disk -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_COMPILE_COMPILECACHE_H
#define PARALLELDEVICE_RUNTIME_COMPILE_COMPILECACHE_H

#include "ParallelDevice/Support/Files.h"

#include <filesystem>

namespace pd::runtime {

/// The compiler's replies, in a folder that processes may share. It only saves
/// time, so whatever goes wrong with it counts as a miss.
class CompileCache {
public:
  /// `$PDEV_CACHE_DIR`, else `$XDG_CACHE_HOME/pdev`, else `~/.cache/pdev`.
  /// Empty if none of the variables is set.
  static std::filesystem::path getDefaultDirectory();

  /// Creates the folder. Entries are native code, so one that others can write
  /// to is not used.
  explicit CompileCache(const std::filesystem::path &directory,
                        uintmax_t maxBytes = uintmax_t{1} << 30);

  /// `key` comes from `fingerprint`.
  std::optional<FileBytes> find(const std::string &key) const;

  /// Drops the entries that were used least recently, to stay in bounds.
  void store(const std::string &key, std::string_view bytes) const;

private:
  /// Adds to the total in a file, which spares listing the folder.
  void account(uintmax_t bytes) const;
  /// Returns the bytes that remain.
  uintmax_t evict() const;

  /// Empty if the cache is unusable.
  std::filesystem::path directory;
  uintmax_t maxBytes;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_COMPILE_COMPILECACHE_H
