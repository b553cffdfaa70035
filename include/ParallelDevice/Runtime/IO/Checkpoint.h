//===- Checkpoint.h - Saved variables -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// docs/clusters.md gives the format.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_IO_CHECKPOINT_H
#define PARALLELDEVICE_RUNTIME_IO_CHECKPOINT_H

#include "ParallelDevice/Runtime/Core/Tensor.h"
#include "ParallelDevice/Support/Npz.h"
#include "ParallelDevice/Support/Pdx.h"

namespace pd::runtime {

inline constexpr int32_t checkpointVersion = 1;

struct SavedValue {
  std::string name;
  std::vector<Tensor> pieces;
  /// Null if the pieces are unrelated.
  const pdx::Parameter *layout = nullptr;
};

/// Leaves the old file, or the whole new one. If a piece is on a task's device,
/// all tasks call it and get its status, and the first one writes.
Status saveCheckpoint(const std::string &path,
                      std::span<const SavedValue> values);

class Checkpoint {
public:
  static Result<Checkpoint> open(const std::string &path);

  /// The one value, or that of each component if they differed.
  Result<std::vector<HostView>> read(const std::string &name) const;
  std::vector<std::string> getArrayNames() const { return archive.getNames(); }
  /// For tasks to agree on.
  std::string getFingerprint() const { return archive.getFingerprint(); }

private:
  explicit Checkpoint(Npz archive) : archive(std::move(archive)) {}

  Npz archive;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_IO_CHECKPOINT_H
