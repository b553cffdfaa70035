//===- Capsules.h - DLPack's capsules -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_PYTHON_NATIVE_CAPSULES_H
#define PARALLELDEVICE_PYTHON_NATIVE_CAPSULES_H

#include "ParallelDevice/pdev.hpp"

#include <nanobind/nanobind.h>

namespace pd::python {

/// Consumes a capsule of either protocol.
api::Tensor fromCapsule(api::Device device, const nanobind::capsule &capsule);

/// `copy` is only for the versioned protocol.
nanobind::object toCapsule(const api::Tensor &tensor, bool isVersioned,
                           bool copy);

} // namespace pd::python

#endif // PARALLELDEVICE_PYTHON_NATIVE_CAPSULES_H
