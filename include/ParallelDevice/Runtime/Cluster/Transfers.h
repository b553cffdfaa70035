//===- Transfers.h - Tensors between tasks, outside a call ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_CLUSTER_TRANSFERS_H
#define PARALLELDEVICE_RUNTIME_CLUSTER_TRANSFERS_H

#include "ParallelDevice/Runtime/Core/Tensor.h"
#include "ParallelDevice/Support/Pdx.h"

namespace pd::runtime {

// Every task must make these requests, in the same order.

/// `source` is on a task's device. `target` is on another task's, or each task
/// has its own.
Status transfer(const Tensor &source, const Tensor &target);

/// Replaces the pieces that are in other tasks by copies, in the task with
/// `rank` or else in all. With a `layout`, of equal pieces only one moves.
Result<std::vector<Tensor>> gather(std::span<const Tensor> pieces,
                                   const pdx::Parameter *layout,
                                   std::optional<int> rank = {});

/// Replaces the pieces that are in other tasks by equal ones that are here, if
/// any. It needs no other task.
std::vector<Tensor> preferLocal(std::span<const Tensor> pieces,
                                const pdx::Parameter &layout);

/// That of the first piece that is on a task's device, or null.
Cluster *findCluster(std::span<const Tensor> pieces);

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_CLUSTER_TRANSFERS_H
