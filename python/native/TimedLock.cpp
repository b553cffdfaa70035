//===- TimedLock.cpp - A lock with a timeout, for `with` ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TimedLock.h"

#include "Gil.h"

namespace nb = nanobind;
using namespace pd;

namespace {
struct TimedLock {
  nb::object lock;
  double seconds;
};
} // namespace

static void acquire(const TimedLock &self) {
  if (nb::cast<bool>(
          python::callPython(self.lock.attr("acquire"), true, self.seconds)))
    return;
  nb::object error =
      python::callPython(python::getFromErrors("DeadlineExceededError"),
                         nb::str("the call waited {:g} s for another thread's")
                             .format(self.seconds));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void python::bindTimedLock(nb::module_ &module) {
  nb::class_<TimedLock>(module, "TimedLock")
      .def(nb::init<nb::object, double>())
      .def("__enter__", acquire)
      .def("__exit__", [](const TimedLock &self, const nb::args &) {
        self.lock.attr("release")();
      });
}
