//===- Gil.h - Leaving Python, and coming back ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Once Python is shutting down, it ends a daemon thread that asks for the GIL
// with `pthread_exit`. That unwinds the stack, which aborts the process at the
// first destructor or `catch (...)`.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_PYTHON_NATIVE_GIL_H
#define PARALLELDEVICE_PYTHON_NATIVE_GIL_H

#include "ParallelDevice/pdev.hpp"

#include <nanobind/nanobind.h>

namespace pd::python {

namespace detail {
/// Never returns if it is destroyed by the end of its thread.
struct ThreadExitTrap {
  ~ThreadExitTrap();

  bool isArmed = true;
  int exceptionCount = std::uncaught_exceptions();
};
} // namespace detail

/// Calls `body`, which may take the GIL or run Python's code. If Python ends
/// the thread there, the thread sleeps until the process exits. `body` must own
/// no Python object, which unwinding would release without the GIL.
template <typename Body>
[[gnu::noinline]] void enterPython(const Body &body) {
  detail::ThreadExitTrap trap;
  body();
  trap.isArmed = false;
}

/// Use it in place of nanobind's call operator, which owns objects.
template <typename... Arguments>
nanobind::object callPython(nanobind::handle function,
                            const Arguments &...arguments) {
  nanobind::tuple all = nanobind::make_tuple(arguments...);
  PyObject *result = nullptr;
  enterPython([&] { result = PyObject_CallObject(function.ptr(), all.ptr()); });
  if (!result)
    throw nanobind::python_error();
  return nanobind::steal(result);
}

/// An attribute of `pdev._errors`.
nanobind::object getFromErrors(const char *name);

/// Something of another library's that must be released, perhaps with the GIL.
class ForeignResource {
public:
  /// Deletes this. On a thread that is in a `ReleasedGil`, and so may hold the
  /// runtime's locks, that waits until the scope ends.
  void release();

protected:
  virtual ~ForeignResource() = default;
  virtual void releaseNow() = 0;

private:
  friend class ReleasedGil;
  ForeignResource *next = nullptr;
};

/// Use it in place of `nanobind::gil_scoped_release`.
class ReleasedGil {
public:
  /// Called on import.
  static void initialize();
  /// It is cancelled when Python has ended, which then gives the threads that
  /// are in such a scope a moment to leave the runtime.
  static const api::Cancellation &getExitCancellation();

  ReleasedGil();
  ReleasedGil(const ReleasedGil &) = delete;
  ReleasedGil &operator=(const ReleasedGil &) = delete;
  ~ReleasedGil();

private:
  friend class ForeignResource;
  PyThreadState *state;
  ForeignResource *toRelease = nullptr;
};

} // namespace pd::python

#endif // PARALLELDEVICE_PYTHON_NATIVE_GIL_H
