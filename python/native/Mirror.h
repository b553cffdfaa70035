//===- Mirror.h - TensorFlow's side of a captured variable ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_PYTHON_NATIVE_MIRROR_H
#define PARALLELDEVICE_PYTHON_NATIVE_MIRROR_H

#include <nanobind/nanobind.h>

namespace pd::python {

/// Adds `Mirror`, and the functions on lists of them.
void bindMirror(nanobind::module_ &module);

} // namespace pd::python

#endif // PARALLELDEVICE_PYTHON_NATIVE_MIRROR_H
