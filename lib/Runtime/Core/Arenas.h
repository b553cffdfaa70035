//===- Arenas.h - Working memory that programs share ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CORE_ARENAS_H
#define PARALLELDEVICE_LIB_RUNTIME_CORE_ARENAS_H

#include "ParallelDevice/Runtime/Core/Tensor.h"

#include <map>
#include <mutex>
#include <set>

namespace pd::runtime {

/// A context runs one call at a time, so its programs share one arena on each
/// device. That grows when a program needs more, and goes when no loaded
/// program needs as much. Any thread may use these classes.
class Arenas {
  struct Arena {
    std::mutex mutex;
    std::multiset<size_t> claims;
    std::optional<Tensor> memory;
  };

public:
  /// A loaded program's need for `bytes` of an arena.
  class Claim {
  public:
    /// An executable that lists `device` several times needs as many arenas
    /// there, and `repeat` tells them apart.
    Claim(Arenas &arenas, DeviceRef device, size_t repeat, size_t bytes);
    Claim(const Claim &) = delete;
    Claim &operator=(const Claim &) = delete;
    ~Claim();

    /// At least the bytes that were claimed, for one call.
    Result<Tensor> getMemory() const;

    const DeviceRef device;
    const size_t bytes;

  private:
    std::shared_ptr<Arena> arena;
  };

private:
  std::mutex mutex;
  std::map<std::pair<const Device *, size_t>, std::shared_ptr<Arena>> arenas;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CORE_ARENAS_H
