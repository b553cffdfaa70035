//===- Allocations.h - What a program has allocated -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_ALLOCATIONS_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_ALLOCATIONS_H

#include "ParallelDevice/Runtime/Core/Device.h"

#include <memory_resource>
#include <optional>
#include <unordered_map>

namespace pd::runtime {

/// The live allocations of one device in one call, so that a program that fails
/// need not free them.
class Allocations {
public:
  explicit Allocations(Device &device) : device(device) {}
  Allocations(const Allocations &) = delete;
  Allocations &operator=(const Allocations &) = delete;
  ~Allocations() { clear(); }

  Result<void *> allocate(int64_t bytes);

  /// Takes over what the device has allocated with this size, unless it fails.
  Status adopt(void *data, size_t bytes);

  /// Returns false if `data` is not live.
  bool deallocate(void *data);

  /// If `data` is live and has at least `bytes`, gives it up and returns its
  /// size.
  std::optional<size_t> release(void *data, size_t bytes);

  void clear();

private:
  Device &device;
  /// Recycles the nodes of `sizes`, since loops allocate in every iteration.
  std::pmr::unsynchronized_pool_resource nodes;
  std::pmr::unordered_map<void *, size_t> sizes{&nodes};
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_ALLOCATIONS_H
