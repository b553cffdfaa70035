//===- PreparedWeights.h - What is computed from weights alone ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_PREPAREDWEIGHTS_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_PREPAREDWEIGHTS_H

#include "ParallelDevice/Runtime/Core/Tensor.h"
#include "ParallelDevice/Support/Pdx.h"
#include "ParallelDevice/Support/ProgramABI.h"

#include <map>
#include <mutex>

namespace pd::runtime {

/// The results of a context's preparations. Each is kept while some loaded
/// program uses it, and all programs and devices that need it share it.
class PreparedStore {
public:
  struct Entry {
    /// Held while the results are computed.
    std::mutex mutex;
    /// Empty until then.
    std::vector<Tensor> results;
  };

  /// `versions` are those of the preparation's arguments.
  std::shared_ptr<Entry> get(const pdx::Preparation &preparation,
                             const std::vector<uint64_t> &versions,
                             const Device &device);

private:
  /// The device is null for the host's memory.
  using Key = std::tuple<std::string, std::vector<uint64_t>, const Device *>;

  std::mutex mutex;
  std::map<Key, std::weak_ptr<Entry>> entries;
  size_t sizeAfterPruning = 0;
};

/// The prepared arguments of one device's program.
class PreparedWeights {
public:
  /// `entryPoints` go with `preparations`.
  PreparedWeights(PreparedStore &store, DeviceRef device,
                  std::vector<pdx::Preparation> preparations,
                  std::span<const pdev_entry_point_t> entryPoints);

  /// Runs the preparations whose weights have changed. `buffers` describe the
  /// program's own `arguments`.
  Status update(pdev_call_t &call, std::span<const Tensor *const> arguments,
                std::span<const pdev_buffer_t> buffers);

  /// After `update`: those buffers, and then the prepared ones.
  const pdev_buffer_t *getArguments() const { return allBuffers.data(); }

private:
  struct Slot {
    pdx::Preparation preparation;
    pdev_entry_point_t entryPoint;
    std::vector<uint64_t> versions = {};
    std::shared_ptr<PreparedStore::Entry> entry = nullptr;
    bool isReady = false;
  };

  /// The caller holds the entry's mutex.
  Status compute(pdev_call_t &call, const Slot &slot,
                 std::span<const pdev_buffer_t> buffers) const;

  PreparedStore &store;
  DeviceRef device;
  std::vector<Slot> slots;
  std::vector<pdev_buffer_t> allBuffers;
};

/// It points at `shape`.
inline pdev_buffer_t describeBuffer(const Tensor &tensor,
                                    const std::vector<int64_t> &shape) {
  return {tensor.getData(), const_cast<int64_t *>(shape.data()),
          static_cast<int32_t>(shape.size()),
          static_cast<int32_t>(tensor.getType().elementType)};
}

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_PREPAREDWEIGHTS_H
