//===- Npz.h - NumPy's archives of arrays ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_NPZ_H
#define PARALLELDEVICE_SUPPORT_NPZ_H

#include "ParallelDevice/Support/Npy.h"

namespace pd {

/// What `np.savez` and `np.savez_compressed` write. Errors name the file.
class Npz {
public:
  static Result<Npz> open(const std::string &path);
  static Result<Npz> parse(FileBytes file, std::string path);

  /// Without `.npy`, in the order of the file.
  std::vector<std::string> getNames() const;
  bool contains(std::string_view name) const;
  /// Checks the array's checksum. Its elements need not be aligned.
  Result<HostView> read(std::string_view name) const;
  /// It covers the names, sizes and checksums of all arrays.
  std::string getFingerprint() const;

private:
  struct Entry {
    std::string name;
    uint64_t offset, storedBytes, bytes;
    uint32_t checksum;
    uint16_t method;
  };

  Status readDirectory();
  Result<FileBytes> extract(const Entry &entry) const;
  Error inFile(const Error &error) const;

  FileBytes file;
  std::string path;
  std::vector<Entry> entries;
};

/// Writes one array at a time. Until `commit`, an older file stays as it is.
class NpzWriter {
public:
  static Result<NpzWriter> create(const std::string &path);
  Status add(std::string_view name, const HostView &value);
  Status commit();

private:
  explicit NpzWriter(PendingFile file) : file(std::move(file)) {}

  PendingFile file;
  std::string directory;
  uint64_t offset = 0, count = 0;
};

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_NPZ_H
