//===- Activity.h - Whether TensorFlow has run anything -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_PYTHON_NATIVE_ACTIVITY_H
#define PARALLELDEVICE_PYTHON_NATIVE_ACTIVITY_H

#include <nanobind/nanobind.h>

namespace pd::python {

/// Adds `count_calls` and `get_call_count`.
void bindActivity(nanobind::module_ &module);

} // namespace pd::python

#endif // PARALLELDEVICE_PYTHON_NATIVE_ACTIVITY_H
