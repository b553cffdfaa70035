//===- Files.cpp - Reading and writing whole files ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Files.h"

#include "ParallelDevice/Support/Strings.h"
#include "ParallelDevice/Support/Temporary.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

using namespace pd;

Error pd::systemError(std::string_view action, std::string_view name) {
  int number = errno;
  return {number == ENOENT ? ErrorCode::NotFound : ErrorCode::System,
          strCat("cannot ", action, ' ', quote(name), ": ",
                 std::generic_category().message(number))};
}

FileDescriptor::~FileDescriptor() {
  if (descriptor >= 0)
    close(descriptor);
}

static Result<std::string> readAll(int descriptor, std::string_view name) {
  // One byte to spare lets a regular file end without the string growing.
  size_t capacity = 1 << 16, limit = SIZE_MAX;
  struct stat info = {};
  if (fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode))
    capacity = info.st_size + 1;
  // Such as /dev/zero, which never ends. Its start shows that it is no input.
  if (S_ISCHR(info.st_mode) && !isatty(descriptor))
    limit = capacity;

  std::string bytes(capacity, '\0');
  size_t size = 0;
  while (size < limit) {
    if (size == bytes.size())
      bytes.resize(2 * size);
    ssize_t count = read(descriptor, &bytes[size], bytes.size() - size);
    if (count == 0)
      break;
    if (count > 0)
      size += count;
    else if (errno != EINTR)
      return systemError("read", name);
  }
  bytes.resize(size);
  return bytes;
}

Status pd::writeAll(int descriptor, std::string_view name,
                    std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0)
      bytes.remove_prefix(count);
    else if (errno != EINTR)
      return systemError("write", name);
  }
  return {};
}

Result<std::string> pd::readFile(const std::string &path) {
  if (path == "-")
    return readAll(STDIN_FILENO, "<stdin>");
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file)
    return systemError("read", path);
  return readAll(file.get(), path);
}

Result<FileBytes> pd::mapFile(const std::string &path) {
  FileDescriptor file(path == "-" ? dup(STDIN_FILENO)
                                  : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file)
    return systemError("read", path);
  struct stat info = {};
  if (path != "-" && fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode)) {
    size_t size = info.st_size;
    if (void *data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
        data != MAP_FAILED)
      return FileBytes{{static_cast<char *>(data), size},
                       {data, [size](void *own) { munmap(own, size); }}};
  }
  Result<std::string> bytes = readAll(file.get(), path);
  if (!bytes)
    return bytes.error();
  auto owner = std::make_shared<std::string>(std::move(*bytes));
  return FileBytes{*owner, owner};
}

Status pd::writeFile(const std::string &path, std::string_view bytes) {
  if (path == "-")
    return writeAll(STDOUT_FILENO, "<stdout>", bytes);

  struct stat info, stream;
  bool exists = stat(path.c_str(), &info) == 0;
  // To replace what /dev/stdout leads to would lose the rest of the output.
  for (int descriptor : {STDOUT_FILENO, STDERR_FILENO})
    if (exists && fstat(descriptor, &stream) == 0 &&
        stream.st_dev == info.st_dev && stream.st_ino == info.st_ino)
      return writeAll(descriptor, path, bytes);
  if (exists && !S_ISREG(info.st_mode)) {
    FileDescriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file)
      return systemError("write", path);
    return writeAll(file.get(), path, bytes);
  }

  Result<PendingFile> pending = PendingFile::create(path, {bytes});
  if (!pending)
    return pending.error();
  return pending->commit();
}

PendingFile::PendingFile(std::string path, std::unique_ptr<Temporary> temporary)
    : path(std::move(path)), temporary(std::move(temporary)) {}

PendingFile::PendingFile(PendingFile &&other) noexcept = default;
PendingFile::~PendingFile() = default;

Result<PendingFile>
PendingFile::create(const std::string &path,
                    std::initializer_list<std::string_view> parts,
                    unsigned permissions) {
  Result<PendingFile> pending = open(path, permissions);
  if (!pending)
    return pending;
  for (std::string_view bytes : parts)
    if (Status status = pending->append(bytes); !status)
      return status.error();
  if (Status status = pending->close(/*isDurable=*/false); !status)
    return status.error();
  return pending;
}

Status PendingFile::append(std::string_view bytes) {
  return writeAll(temporary->getDescriptor(), path, bytes);
}

Status PendingFile::close(bool isDurable) {
  syncsFolder = isDurable;
  if ((isDurable && fsync(temporary->getDescriptor()) != 0) ||
      !temporary->close())
    return systemError("write", path);
  return {};
}

Result<PendingFile> PendingFile::open(const std::string &path,
                                      unsigned permissions) {
  namespace fs = std::filesystem;
  fs::path destination = path;
  struct stat old;
  bool exists = stat(path.c_str(), &old) == 0;
  if (exists) {
    // Found only by `commit`, this would leave some files replaced.
    if (S_ISDIR(old.st_mode)) {
      errno = EISDIR;
      return systemError("write", path);
    }
    if (!S_ISREG(old.st_mode))
      return invalidArgument(
          strCat("cannot replace ", quote(path), ": it is no ordinary file"));
    // Replace what a link points to, and not the link.
    std::error_code error;
    if (fs::path target = fs::canonical(path, error); !error)
      destination = target;
  }

  std::unique_ptr<Temporary> temporary =
      Temporary::create(destination.parent_path(), Temporary::Kind::File,
                        exists ? old.st_mode & permissions : permissions);
  if (!temporary)
    return systemError("write", path);
  return PendingFile(destination, std::move(temporary));
}

/// A rename is a change to the folder, which a crash can undo until that is on
/// the disk too. Some folders cannot be read, and some file systems have no
/// such request.
static bool syncFolder(const std::filesystem::path &path) {
  FileDescriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return !folder || fsync(folder.get()) == 0 || errno == EINVAL ||
         errno == ENOTSUP;
}

Status PendingFile::commit() {
  std::filesystem::path source = temporary->getPath();
  if (std::rename(source.c_str(), path.c_str()) != 0 ||
      (syncsFolder && !syncFolder(source.parent_path())))
    return systemError("write", path);
  temporary.reset();
  return {};
}

Result<TemporaryDirectory> TemporaryDirectory::create() {
  const char *variable = std::getenv("TMPDIR");
  std::string parent = variable && *variable ? variable : "/tmp";
  std::unique_ptr<Temporary> temporary =
      Temporary::create(parent, Temporary::Kind::Folder, 0700);
  if (!temporary)
    return systemError("create a temporary folder in", parent);
  return TemporaryDirectory(std::move(temporary));
}

const std::string &TemporaryDirectory::getPath() const {
  return temporary->getPath();
}

std::vector<std::string> pd::splitSearchPath(std::string_view list) {
  std::vector<std::string> entries;
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = list.find(':', start);
    if (std::string_view entry = list.substr(start, end - start);
        !entry.empty())
      entries.emplace_back(entry);
  }
  return entries;
}

Result<MemoryFile> MemoryFile::create(const char *label,
                                      std::string_view bytes) {
  FileDescriptor file(memfd_create(label, MFD_CLOEXEC));
  if (!file)
    return systemError("create", "a file in memory");
  if (Status status = writeAll(file.get(), "a file in memory", bytes); !status)
    return status.error();
  lseek(file.get(), 0, SEEK_SET);
  return MemoryFile(std::move(file));
}

std::string MemoryFile::getPath() const {
  return strCat("/proc/self/fd/", file.get());
}
