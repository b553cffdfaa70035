//===- Collectives.h - One GPU's share of a collective --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_COLLECTIVES_H
#define PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_COLLECTIVES_H

#include "Devices/GPU/Program.h"

namespace pd::runtime {

/// NCCL's communicators for the GPUs of one context, each group's made once.
class Communicators {
public:
  /// Returns when the collective is done, or false at once if NCCL cannot do
  /// it. Every rank gets the same answer.
  bool tryRun(GpuProgram &program, const pdev_collective_t &collective);

  /// As `pdev_device_table_t::connect`. `gpu` is any of the local ranks'.
  bool connect(const Gpu &gpu, const pdev_collective_t &collective,
               const pdev_meeting_t &meeting);

private:
  struct Group;

  std::shared_ptr<Group> getGroup(const cuda::Nccl &nccl,
                                  const std::vector<int> &ordinals);

  static std::shared_ptr<Group> meet(const Gpu &gpu,
                                     std::span<void *const> devices,
                                     const pdev_meeting_t &meeting);

  std::mutex mutex;
  std::map<std::vector<int>, std::shared_ptr<Group>> groups;
  /// Those that span processes, with their generations. Null if NCCL cannot
  /// serve.
  std::map<uint64_t, std::pair<uint64_t, std::shared_ptr<Group>>> spanning;
};

/// Queues the copies and kernels that do it without NCCL.
void runByCopies(GpuProgram &program, const pdev_collective_t &collective);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_DEVICES_GPU_COLLECTIVES_H
