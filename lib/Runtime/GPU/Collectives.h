//===- Collectives.h - One GPU's share of a collective --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_GPU_COLLECTIVES_H
#define PARALLELDEVICE_LIB_RUNTIME_GPU_COLLECTIVES_H

#include "Program.h"

namespace pd::runtime {

/// NCCL's communicators for the GPUs of one context, each group's made once.
class Communicators {
public:
  /// Returns when the collective is done, or false at once if NCCL cannot do
  /// it. Every rank gets the same answer.
  bool tryRun(GpuProgram &program, const pdev_collective_t &collective);

private:
  struct Group;

  std::shared_ptr<Group> getGroup(const cuda::Nccl &nccl,
                                  const std::vector<int> &ordinals);

  std::mutex mutex;
  std::map<std::vector<int>, std::shared_ptr<Group>> groups;
};

/// Queues the copies and kernels that do it without NCCL.
void runByCopies(GpuProgram &program, const pdev_collective_t &collective);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_GPU_COLLECTIVES_H
