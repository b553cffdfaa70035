//===- Files.h - Reading and writing whole files --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_FILES_H
#define PARALLELDEVICE_SUPPORT_FILES_H

#include "ParallelDevice/Support/Result.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pd {

class Temporary;

/// `-` is standard input.
Result<std::string> readFile(const std::string &path);

/// Leaves either the old file or the whole new one. `-` is standard output, and
/// a device or a pipe is written directly.
Status writeFile(const std::string &path, std::string_view bytes);

/// Owns a file descriptor, or a negative number for none.
class FileDescriptor {
public:
  explicit FileDescriptor(int descriptor = -1) : descriptor(descriptor) {}
  FileDescriptor(FileDescriptor &&other) noexcept
      : descriptor(other.release()) {}
  FileDescriptor &operator=(FileDescriptor &&) = delete;
  ~FileDescriptor();

  explicit operator bool() const { return descriptor >= 0; }
  int get() const { return descriptor; }
  int release() { return std::exchange(descriptor, -1); }

private:
  int descriptor;
};

/// A file in memory, which needs no folder and which no kill can leave
/// behind. Unlike a pipe, it takes any amount without blocking.
class MemoryFile {
public:
  /// Profilers and `/proc` show `label`.
  static Result<MemoryFile> create(const char *label,
                                   std::string_view bytes = {});

  int getDescriptor() const { return file.get(); }
  /// Opens it again, from its start.
  std::string getPath() const;

private:
  explicit MemoryFile(FileDescriptor file) : file(std::move(file)) {}

  FileDescriptor file;
};

/// The contents of a file, which `owner` keeps alive.
struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// As `readFile`, but only the pages of a regular file that are touched are
/// read.
Result<FileBytes> mapFile(const std::string &path);

/// Bytes that wait in a temporary file beside their destination, so that
/// several files can be written before any is replaced. Without `commit`, the
/// temporary is removed.
class PendingFile {
public:
  static Result<PendingFile>
  create(const std::string &path, std::initializer_list<std::string_view> parts,
         unsigned permissions = 0666);

  /// The same in steps: `append`, and then `close`.
  static Result<PendingFile> open(const std::string &path,
                                  unsigned permissions = 0666);
  Status append(std::string_view bytes);
  /// With `isDurable`, the file outlasts a crash of the machine once `commit`
  /// has returned.
  Status close(bool isDurable);

  PendingFile(PendingFile &&other) noexcept;
  PendingFile &operator=(PendingFile &&) = delete;
  ~PendingFile();

  Status commit();

private:
  PendingFile(std::string path, std::unique_ptr<Temporary> temporary);

  std::string path;
  std::unique_ptr<Temporary> temporary;
  bool syncsFolder = false;
};

/// A private folder under `$TMPDIR` that is removed with all that it holds.
class TemporaryDirectory {
public:
  static Result<TemporaryDirectory> create();

  const std::string &getPath() const;

private:
  explicit TemporaryDirectory(std::shared_ptr<Temporary> temporary)
      : temporary(std::move(temporary)) {}

  std::shared_ptr<Temporary> temporary;
};

Status writeAll(int descriptor, std::string_view name, std::string_view bytes);

/// The entries of a list like `PATH`, without the empty ones.
std::vector<std::string> splitSearchPath(std::string_view list);

/// `cannot ACTION 'NAME': ` and the text of `errno`.
Error systemError(std::string_view action, std::string_view name);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_FILES_H
