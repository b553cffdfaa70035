//===- Activity.cpp - Whether TensorFlow has run anything -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A wrapper in Python would cost each of TensorFlow's ops more, and would show
// in the traceback of each of its errors.
//
//===----------------------------------------------------------------------===//

#include "Activity.h"

#include "Gil.h"

#include <nanobind/stl/optional.h>

namespace nb = nanobind;
using namespace pd::python;

/// The GIL guards these.
static uint64_t started, ended;

static PyObject *callAndCount(PyObject *function, PyObject *arguments) {
  PyObject *result = nullptr;
  ++started;
  enterPython([&] { result = PyObject_CallObject(function, arguments); });
  ++ended;
  return result;
}

void pd::python::bindActivity(nb::module_ &module) {
  module.def("count_calls", [](nb::handle function) {
    static PyMethodDef method = {"counted", callAndCount, METH_VARARGS,
                                 nullptr};
    return nb::steal(PyCFunction_New(&method, function.ptr()));
  });
  module.def("get_call_count", []() -> std::optional<uint64_t> {
    return started == ended ? std::optional(ended) : std::nullopt;
  });
}
