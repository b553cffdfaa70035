//===- MeshFlags.h - Meshes and layouts on a command line -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_MESHFLAGS_H
#define PARALLELDEVICE_SUPPORT_MESHFLAGS_H

#include "ParallelDevice/Support/Result.h"

#include <cstdint>
#include <string_view>
#include <vector>

namespace pd {

struct MeshShape {
  /// Reads `data=2,model=2`.
  static Result<MeshShape> parse(std::string_view text);
  int64_t getDeviceCount() const;

  std::vector<std::string> names;
  std::vector<int64_t> sizes;
};

struct ArgumentLayout {
  /// Reads `0=data+model,_`.
  static Result<ArgumentLayout> parse(std::string_view text);

  size_t argument = 0;
  /// The axes that split each dimension, the major one first.
  std::vector<std::vector<std::string>> dims;
};

inline constexpr int64_t maxMicrobatches = 4096, maxStages = 256;

/// `--stage K=S`.
struct ArgumentStage {
  static Result<ArgumentStage> parse(std::string_view text);

  uint32_t argument, stage;
};

/// Reads the value of `--microbatches`.
Result<int64_t> parseMicrobatches(std::string_view text);

/// Reads indices of arguments, such as `1,2`. An error names `flag`.
Result<std::vector<uint32_t>> parseIndices(std::string_view flag,
                                           std::string_view list);

/// Reads a positive number of bytes, or of `K`, `M`, `G` or `T`, which are
/// powers of 1024. An error names `flag`.
Result<int64_t> parseBytes(std::string_view flag, std::string_view text);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_MESHFLAGS_H
