//===- Cluster.h - The processes of one job -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CLUSTER_CLUSTER_H
#define PARALLELDEVICE_RUNTIME_CLUSTER_CLUSTER_H

#include "ParallelDevice/Runtime/Core/Device.h"

#include <chrono>
#include <span>

namespace pd::runtime {

class Mailbox;

struct ClusterOptions {
  /// `chief=1,worker=2`, or JSON. By default `TF_CONFIG`, and else all are
  /// workers.
  std::string description = {};
  /// The Fortran handle of an MPI communicator, in place of the world.
  std::optional<int64_t> communicator = {};
  /// A task that gives no sign of life for so long ends the job. At least 2 s
  /// count.
  std::chrono::nanoseconds patience = std::chrono::seconds(60);
};

/// What tasks must agree on: for each, its name in a message and its value.
using Manifest = std::vector<std::pair<std::string, std::string>>;

/// Every task runs the same program, so each makes the same requests here in
/// the same order. A wait for a task that has left gives the reason that it
/// gave.
class Cluster {
public:
  struct Task {
    /// `/job:worker/task:1`.
    DeviceName name;
    /// As `ContextOptions::cpuDeviceCount`, and how many devices it lists.
    int cpuDeviceCount, listedCpuCount, gpuCount;
    /// Its machine, and the cores that it may use there.
    std::string host;
    std::vector<int> cpus;
    /// `name` for C, which wants a lasting string.
    std::string label;
  };

  /// Whether mpirun or Slurm has started this process.
  static bool isLaunched();
  /// Returns once all tasks have come.
  static Result<std::shared_ptr<Cluster>> join(const ClusterOptions &options,
                                               int cpuDeviceCount);

  ~Cluster() { leave({}); }

  int getRank() const { return rank; }
  std::span<const Task> getTasks() const { return tasks; }
  /// The rank whose task has `device`.
  Result<int> findRank(const DeviceName &device) const;
  /// Whether no lower rank is on this machine.
  bool isFirstOnHost() const;
  /// This task's place among those that have the same cores, and their number.
  std::pair<size_t, size_t> getShareOfCores() const { return shareOfCores; }
  /// Adds this task's name to `error`, unless it names one.
  Error addTask(Error error) const;

  /// The receiver gets the bytes, or the error.
  void send(int to, const Result<std::string_view> &bytes);
  Result<std::string> receive(int from);
  Result<std::vector<std::string>>
  allGather(const Result<std::string_view> &bytes);
  /// Waits for all, and gives them the first failure.
  Status share(const Status &status);
  /// Fails on all, and names the first entry that differs.
  Status agree(const Manifest &manifest);
  /// The same for manifests that have been gathered, by rank. An empty one is
  /// skipped.
  Status compare(std::span<const std::string> encoded) const;
  static std::string encode(const Manifest &manifest);

  /// Waits for all tasks to call it. Until they do, their calls and transfers
  /// that wait for this task fail.
  Status resynchronize();

  /// The other tasks get `reason` when they next wait for this one.
  void leave(const Status &reason);

  Mailbox &getMailbox() const { return *mailbox; }
  /// For what arrives from other tasks.
  const DeviceRef &getHostDevice() const { return hostDevice; }

private:
  explicit Cluster(std::shared_ptr<Mailbox> mailbox);
  Status introduce(const std::string &description, int cpuDeviceCount);

  std::shared_ptr<Mailbox> mailbox;
  int rank;
  std::vector<Task> tasks;
  std::pair<size_t, size_t> shareOfCores;
  DeviceRef hostDevice;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CLUSTER_CLUSTER_H
