//===- TimedLock.h - A lock with a timeout, for `with` --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_PYTHON_NATIVE_TIMEDLOCK_H
#define PARALLELDEVICE_PYTHON_NATIVE_TIMEDLOCK_H

#include <nanobind/nanobind.h>

namespace pd::python {

/// In Python, a signal handler could raise between taking a lock and the `try`
/// that releases it.
void bindTimedLock(nanobind::module_ &module);

} // namespace pd::python

#endif // PARALLELDEVICE_PYTHON_NATIVE_TIMEDLOCK_H
