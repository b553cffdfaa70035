//===- Runner.h - Running a program on each device ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_RUNNER_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_RUNNER_H

#include "Collectives/Channels.h"
#include "Collectives/Collectives.h"
#include "Core/Arenas.h"
#include "Execution/CommitPoint.h"
#include "Execution/HostCall.h"
#include "Execution/PreparedWeights.h"
#include "Execution/Watchdog.h"
#include "ParallelDevice/Runtime/Cluster/Cluster.h"
#include "ParallelDevice/Runtime/Execution/Executable.h"
#include "Threading/Threads.h"

namespace pd::runtime {

/// One device's arguments and results in a call.
struct Frame {
  std::vector<pdev_buffer_t> arguments, results;
  /// The arguments, if the program has preparations.
  std::vector<const Tensor *> tensors;
  /// What the `dims` of the dynamic results point to.
  std::vector<std::vector<int64_t>> shapes;
};

/// Runs the programs of one executable, one call at a time, and gives them the
/// services of ProgramABI.h.
///
/// A call changes all of its variables or none. Programs write most of them
/// only after all devices have agreed at the commit point. The others are
/// backed up behind the arena first, and restored if the call fails.
class Runner {
public:
  /// `devices` go with `file.devices`, and `entryPoints` are as for
  /// `Executable::link`. If the devices are a cluster's, `manifest` identifies
  /// the program there.
  static Result<std::unique_ptr<Runner>>
  create(const pdx::File &file, std::span<const DeviceRef> devices,
         Arenas &arenas, PreparedStore &store,
         std::span<const pdev_entry_point_t> entryPoints,
         const Manifest &manifest = {});
  ~Runner();

  /// `frames` go with the devices. What the programs allocated stays live until
  /// `freeAllocations`, so that the caller can take its results first.
  Status run(std::span<Frame> frames, Threads &threads, Watchdog &watchdog,
             const Limits &limits, Trace *trace);

  /// Takes part in a call that has failed here before it began.
  Error skip(Error reason);

  /// `device` is local, and has a program.
  Allocations &getAllocations(int device);
  void freeAllocations();
  /// Frees the copies of messages and collectives that calls keep for the next.
  void dropBuffers();

  HostFunction hostFunction;

private:
  struct Task;

  Runner(const pdx::File &file, std::span<const DeviceRef> devices,
         const Manifest &manifest);
  Status takeArenas();
  /// Once all local devices are at the commit point: whether the call takes
  /// effect.
  bool decide();
  /// Waits for the other tasks, and learns the shapes of their dynamic results.
  Status finishInCluster(std::span<Frame> frames);
  Status finishCall();

  CallCoordinator coordinator;
  /// Null in one process.
  std::unique_ptr<CallLink> link;
  Collectives collectives;
  Channels channels;
  /// One for each local device that has a program, in the order of the devices.
  std::vector<std::unique_ptr<Task>> tasks;
  Frame *currentFrames = nullptr;
  Trace *currentTrace = nullptr;
  /// Other calls have nothing to agree on, and skip the commit point.
  bool writesVariables;
  CommitPoint commitPoint;
  /// What the tasks have agreed on in this call.
  std::optional<Status> inCluster;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_RUNNER_H
