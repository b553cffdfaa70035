//===- Blocking.h - Waiting without the GIL, until Ctrl-C -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_PYTHON_NATIVE_BLOCKING_H
#define PARALLELDEVICE_PYTHON_NATIVE_BLOCKING_H

#include "Gil.h"

namespace pd::python {

/// On the main thread, Ctrl-C cancels `getCancellation()` during the scope, and
/// on others the end of Python does. It begins and ends with the GIL.
class InterruptScope {
public:
  /// Called on import.
  static void initialize();

  InterruptScope();
  InterruptScope(const InterruptScope &) = delete;
  InterruptScope &operator=(const InterruptScope &) = delete;
  ~InterruptScope();

  const api::Cancellation *getCancellation() const { return cancellation; }

private:
  const api::Cancellation *cancellation = nullptr;
  bool isOnMainThread;
};

/// Returns `body(limits)`, which runs without the GIL. A timeout of 0 is none.
template <typename Body>
auto block(const Body &body, double timeoutSeconds = 0) {
  try {
    InterruptScope scope;
    ReleasedGil released;
    return body(api::Limits(std::chrono::duration<double>(timeoutSeconds),
                            scope.getCancellation()));
  } catch (const api::Error &) {
    if (PyErr_CheckSignals() != 0)
      throw nanobind::python_error();
    throw;
  }
}

/// Gets the timeline of a call.
struct Trace {
  std::string text;
};

/// `trace` may be null.
std::vector<api::Tensor> execute(const api::Executable &executable,
                                 const std::vector<api::Tensor> &arguments,
                                 double timeout, Trace *trace);

} // namespace pd::python

#endif // PARALLELDEVICE_PYTHON_NATIVE_BLOCKING_H
