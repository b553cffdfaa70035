//===- Collectives.h - One GPU's share of a collective --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_COLLECTIVES_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_COLLECTIVES_H

#include "Devices/GPU/Program.h"

namespace pd::runtime {

/// One rank of a group of NCCL's. No call of it blocks, so that it can be
/// aborted.
class Communicator {
public:
  explicit Communicator(const cuda::Nccl &nccl) : nccl(nccl) {}
  Communicator(const Communicator &) = delete;
  ~Communicator() { abort(); }

  /// Whether NCCL has taken in the last call, or the error that it has met.
  Result<bool> poll() const;
  /// Ends its kernels. The next call makes a new group.
  void abort();

  const cuda::Nccl &nccl;
  /// NCCL may use this very field for as long as it is starting.
  cuda::Pointer handle = nullptr;
  std::atomic<bool> isAborted = false;
};

/// NCCL's communicators for the GPUs of one context, each group's made once.
class Communicators {
public:
  /// Queues the collective, or returns false if NCCL cannot do it. Every rank
  /// gets the same answer.
  bool tryRun(GpuProgram &program, const pdev_collective_t &collective);

  /// As `pdev_device_table_t::connect`, for the program of any local rank.
  bool connect(GpuProgram &program, const pdev_collective_t &collective,
               const pdev_meeting_t &meeting);

  /// By rank, with null for another process's. Empty if NCCL cannot serve.
  using Group = std::vector<std::shared_ptr<Communicator>>;

private:
  std::shared_ptr<Communicator> findLocal(GpuProgram &program,
                                          const pdev_collective_t &collective);

  std::mutex mutex;
  std::map<std::vector<void *>, Group> groups;
  /// Those that span processes, with their generations.
  std::map<uint64_t, std::pair<uint64_t, Group>> spanning;
};

/// Queues the copies and kernels that do it without NCCL.
void runByCopies(GpuProgram &program, const pdev_collective_t &collective);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_COLLECTIVES_H
