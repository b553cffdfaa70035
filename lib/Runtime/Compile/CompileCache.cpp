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
#include <sys/file.h>
#include <sys/stat.h>
#include <thread>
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

std::optional<FileBytes> CompileCache::find(const std::string &key) const {
  if (directory.empty())
    return std::nullopt;
  fs::path path = directory / (key + ".reply");
  Result<FileBytes> bytes = mapFile(path);
  if (!bytes)
    return std::nullopt;
  // Eviction goes by this time.
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::move(*bytes);
}

void CompileCache::store(const std::string &key, std::string_view bytes) const {
  if (directory.empty() || bytes.size() > maxBytes)
    return;
  // Writing a file lists its folder for what killed processes have left, so
  // that folder is a small one.
  fs::path incoming = directory / "incoming";
  mkdir(incoming.c_str(), 0700);
  Result<PendingFile> file = PendingFile::create(incoming / key, {bytes}, 0600);
  if (file && file->commit() &&
      rename((incoming / key).c_str(),
             (directory / (key + ".reply")).c_str()) == 0)
    account(bytes.size());
}

void CompileCache::account(uintmax_t bytes) const {
  FileDescriptor file(open((directory / "incoming" / "size").c_str(),
                           O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  // Another process may be stopped while it holds the lock. An entry that goes
  // uncounted is found by the next eviction.
  for (int tries = 0; flock(file.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK)
      break;
    if (tries == 100)
      return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  uintmax_t total = 0;
  bool isKnown = pread(file.get(), &total, sizeof(total), 0) == sizeof(total);
  total = isKnown && total <= maxBytes - bytes ? total + bytes : evict();
  std::ignore = pwrite(file.get(), &total, sizeof(total), 0);
}

/// The folder may be one that holds the user's own files too.
static bool belongsToCache(const std::string &name) {
  return name.find_first_not_of("0123456789abcdef") == 32 &&
         (name.substr(32) == ".reply" || name.substr(32) == ".pdx");
}

uintmax_t CompileCache::evict() const {
  struct Entry {
    fs::file_time_type used;
    uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator file(directory, error), end;
       !error && file != end; file.increment(error)) {
    std::error_code gone;
    Entry entry{file->last_write_time(gone), file->file_size(gone), *file};
    if (gone || !belongsToCache(entry.path.filename()))
      continue;
    total += entry.bytes;
    entries.push_back(std::move(entry));
  }
  if (total <= maxBytes)
    return total;
  // It makes room for many stores, so that listing is rare.
  std::ranges::sort(entries, std::greater(), &Entry::used);
  for (; entries.size() > 1 && total > maxBytes / 5 * 4; entries.pop_back()) {
    fs::remove(entries.back().path, error);
    total -= entries.back().bytes;
  }
  return total;
}
