//===- CompileCache.h - Compiled programs, kept on disk -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_COMPILE_COMPILECACHE_H
#define PARALLELDEVICE_RUNTIME_COMPILE_COMPILECACHE_H

#include "ParallelDevice/Support/Pdx.h"

#include <filesystem>

namespace pd::runtime {

/// A folder of `KEY.pdx` files that processes may share. It only saves time, so
/// whatever goes wrong with it counts as a miss.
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
  std::optional<pdx::File> find(const std::string &key) const;

  /// Drops the entries that were used least recently, to stay in bounds.
  void store(const std::string &key, std::string_view bytes) const;

private:
  void evict() const;

  /// Empty if the cache is unusable.
  std::filesystem::path directory;
  uintmax_t maxBytes;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_COMPILE_COMPILECACHE_H
