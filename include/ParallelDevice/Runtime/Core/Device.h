//===- Device.h - A named device ------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CORE_DEVICE_H
#define PARALLELDEVICE_RUNTIME_CORE_DEVICE_H

#include "ParallelDevice/Runtime/DeviceABI.h"
#include "ParallelDevice/Support/DeviceName.h"
#include "ParallelDevice/Support/Pdx.h"
#include "ParallelDevice/Support/Result.h"

#include <memory>

namespace pd::runtime {

class Cluster;
class Device;
using DeviceRef = std::shared_ptr<Device>;

/// Calls a device's table, and supplies the defaults of its optional entries.
/// DeviceABI.h says what each does.
class Device {
public:
  /// Owns `state`, and destroys it on failure too. `wrapped` is the device, if
  /// any, that the table forwards to.
  static Result<DeviceRef> create(DeviceName name,
                                  const pdev_device_table_t &table, void *state,
                                  DeviceRef wrapped = nullptr);

  /// Destroys the state of a device that will not be created.
  static void discard(const pdev_device_table_t &table, void *state) {
    Device unused({}, table, state);
  }

  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;
  ~Device();

  const DeviceName &getName() const { return name; }
  pdx::CodeKind getCodeKind() const {
    return static_cast<pdx::CodeKind>(table.code_kind);
  }

  /// The device that does the work: this one, unless it wraps another.
  const Device &getBacking() const {
    return wrapped ? wrapped->getBacking() : *this;
  }

  /// Makes it a device of the cluster, before anything uses it.
  void assignToTask(std::shared_ptr<Cluster> owner, int rank);
  /// Both are unset for a device that is private to this process.
  Cluster *getCluster() const { return getBacking().cluster.get(); }
  std::optional<int> getRank() const { return getBacking().taskRank; }
  bool isRemote() const { return getBacking().remote; }

  /// For a device that wraps this one.
  const pdev_device_table_t &getTable() const { return table; }
  void *getState() const { return state; }

  /// Whether both can be in a group whose data `runCollective` moves.
  bool sharesCollectivesWith(const Device &other) const {
    auto *own = getBacking().table.collective;
    return own && own == other.getBacking().table.collective;
  }

  /// Whether `send` can reach `other`.
  bool sendsDirectlyTo(const Device &other) const {
    return table.send && table.send == other.table.send &&
           table.collective == other.table.collective;
  }

  bool usesHostMemory() const { return table.uses_host_memory != 0; }

  Result<void *> allocate(size_t bytes);
  void deallocate(void *data, size_t bytes) {
    table.deallocate(state, data, bytes);
  }

  void trim() const {
    if (const Device &backing = getBacking(); backing.table.trim)
      backing.table.trim(backing.state);
  }

  Status copyIn(void *to, const void *from, size_t bytes);
  Status copyOut(void *to, const void *from, size_t bytes);
  Status pack(void *to, Device &source, const void *from, size_t bytes);

  /// Gives the mark that `receiver` must pass to `receive`, once.
  Result<void *> send(Device &receiver, void *to, const void *from,
                      size_t bytes);
  Status receive(void *mark, void *to, const void *from, size_t bytes);

  /// Null for a device that needs only the code for the host.
  Result<void *> load(const pdx::Code &code);
  void unload(void *program) {
    if (program)
      table.unload(state, program);
  }

  int32_t execute(pdev_entry_point_t entry, pdev_call_t &call,
                  const pdev_buffer_t *arguments, pdev_buffer_t *results) {
    return table.execute(state, entry, &call, arguments, results);
  }
  /// After it, the peers may use the buffers of a collective.
  Status beginCollective();
  Status runCollective(const pdev_collective_t &collective);
  Result<bool> connect(const pdev_collective_t &collective,
                       const pdev_meeting_t &meeting) const;
  void cancel(const pdev_call_t &call);

  /// Waits for the work that this thread has given the device.
  Status synchronize();

private:
  Device(DeviceName name, const pdev_device_table_t &table, void *state);

  Status toStatus(pdev_device_error_t error) const;

  DeviceName name;
  /// At this release's size, whatever the size of the device's own.
  pdev_device_table_t table = {};
  void *state;
  DeviceRef wrapped;
  std::shared_ptr<Cluster> cluster;
  std::optional<int> taskRank;
  bool remote = false;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CORE_DEVICE_H
