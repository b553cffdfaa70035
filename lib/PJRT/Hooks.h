//===- Hooks.h - What the package's Python reaches past JAX ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_PJRT_HOOKS_H
#define PARALLELDEVICE_LIB_PJRT_HOOKS_H

#include "Table.h"

#include <memory>

namespace pd::pjrt {

/// Runs a `pdev.host_call` in Python.
Status runCallback(int64_t id, std::span<void *const> tensors);
/// A callback is part of a job, so it must not wait for a later one.
bool isInCallback();
/// Python keeps these callbacks for as long as the result lives.
std::shared_ptr<void> holdCallbacks(std::span<const int64_t> ids);

/// Python can cancel the work of a client until it is removed.
void addClient(Client &client);
void removeClient(Client &client);

} // namespace pd::pjrt

#endif // PARALLELDEVICE_LIB_PJRT_HOOKS_H
