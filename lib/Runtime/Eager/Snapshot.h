//===- Snapshot.h - A variable's value, copied to the host ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EAGER_SNAPSHOT_H
#define PARALLELDEVICE_LIB_RUNTIME_EAGER_SNAPSHOT_H

#include "ParallelDevice/Runtime/Core/Tensor.h"
#include "Threading/Threads.h"

namespace pd::runtime {

/// Copies the one piece, or those that `layout` joins, into a new tensor on
/// `host`, which uses the host's memory. A framework that mirrors a variable
/// pays for this after every step, so each byte moves once, on several threads.
/// The caller has the context's turn.
Result<Tensor> takeSnapshot(std::span<const Tensor> pieces,
                            const pdx::Parameter *layout, const DeviceRef &host,
                            Threads &threads);

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EAGER_SNAPSHOT_H
