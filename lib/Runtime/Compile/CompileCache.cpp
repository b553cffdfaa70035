//===- CompileCache.cpp - Compiled programs, kept on disk -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Compile/CompileCache.h"

#include "ParallelDevice/Support/Files.h"

#include <algorithm>
#include <cstdlib>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;
namespace fs = std::filesystem;

fs::path CompileCache::getDefaultDirectory() {
  auto get = [](const char *name) {
    const char *value = std::getenv(name);
    return fs::path(value ? value : "");
  };
  if (fs::path path = get("PDEV_CACHE_DIR"); !path.empty())
    return path;
  // The XDG specification says to ignore a relative path.
  if (fs::path path = get("XDG_CACHE_HOME"); path.is_absolute())
    return path / "pdev";
  fs::path home = get("HOME");
  return home.empty() ? home : home / ".cache" / "pdev";
}

CompileCache::CompileCache(const fs::path &directory, uintmax_t maxBytes)
    : maxBytes(maxBytes) {
  fs::path prefix;
  for (const fs::path &part : directory)
    mkdir((prefix /= part).c_str(), 0700);
  struct stat info;
  if (stat(directory.c_str(), &info) == 0 && S_ISDIR(info.st_mode) &&
      info.st_uid == geteuid() && !(info.st_mode & (S_IWGRP | S_IWOTH)))
    this->directory = directory;
}

std::optional<pdx::File> CompileCache::find(const std::string &key) const {
  if (directory.empty())
    return std::nullopt;
  fs::path path = directory / (key + ".pdx");
  Result<std::string> bytes = readFile(path);
  if (!bytes)
    return std::nullopt;
  Result<pdx::File> file = pdx::read(*bytes);
  if (!file)
    return std::nullopt;
  // Eviction goes by this time.
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::move(*file);
}

void CompileCache::store(const std::string &key, std::string_view bytes) const {
  if (directory.empty() || bytes.size() > maxBytes)
    return;
  Result<PendingFile> file =
      PendingFile::create(directory / (key + ".pdx"), {bytes}, 0600);
  if (file && file->commit())
    evict();
}

/// The folder may be one that holds the user's own files too.
static bool belongsToCache(const std::string &name) {
  return name.find_first_not_of("0123456789abcdef") == 32 &&
         name.substr(32) == ".pdx";
}

void CompileCache::evict() const {
  struct Entry {
    fs::file_time_type used;
    uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(directory, error), end;
       !error && file != end; file.increment(error)) {
    std::error_code gone;
    Entry entry{file->last_write_time(gone), file->file_size(gone), *file};
    if (!gone && belongsToCache(entry.path.filename()))
      entries.push_back(std::move(entry));
  }

  std::ranges::sort(entries, std::greater(), &Entry::used);
  // The count is bounded too, since each store lists the folder.
  constexpr size_t maxEntries = 4096;
  uintmax_t bytes = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    bytes += entries[i].bytes;
    if (bytes > maxBytes || i >= maxEntries)
      fs::remove(entries[i].path, error);
  }
}
