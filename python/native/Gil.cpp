//===- Gil.cpp - Leaving Python, and coming back --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Gil.h"

#include <atomic>
#include <pthread.h>
#include <thread>
#include <unistd.h>

using namespace pd;
using namespace pd::python;

static thread_local ReleasedGil *currentScope;
static std::atomic<int> scopeCount;
/// Never destroyed, since daemon threads use it.
static const api::Cancellation *exitCancellation;

python::detail::ThreadExitTrap::~ThreadExitTrap() {
  // The unwinding of `pthread_exit` counts as no exception.
  if (isArmed && std::uncaught_exceptions() == exceptionCount)
    while (true)
      pause();
}

nanobind::object python::getFromErrors(const char *name) {
  PyObject *module = nullptr;
  enterPython([&] { module = PyImport_ImportModule("pdev._errors"); });
  if (!module)
    throw nanobind::python_error();
  return nanobind::steal(module).attr(name);
}

void ForeignResource::release() {
  if (currentScope) {
    next = std::exchange(currentScope->toRelease, this);
    return;
  }
  enterPython([&] { releaseNow(); });
  delete this;
}

const api::Cancellation &ReleasedGil::getExitCancellation() {
  if (!exitCancellation)
    exitCancellation = new api::Cancellation;
  return *exitCancellation;
}

/// `exit` is about to end MPI and the GPU's driver, and would leave a compiler
/// running. The wait is bounded because not all calls can be cancelled.
static void stopDaemonThreads() {
  using namespace std::chrono_literals;
  if (exitCancellation)
    std::exchange(exitCancellation, nullptr)->cancel();
  for (auto end = std::chrono::steady_clock::now() + 2s;
       scopeCount > 0 && std::chrono::steady_clock::now() < end;)
    std::this_thread::sleep_for(1ms);
}

void ReleasedGil::initialize() {
  Py_AtExit(stopDaemonThreads);
  pthread_atfork(nullptr, nullptr, [] {
    scopeCount = currentScope ? 1 : 0;
    exitCancellation = nullptr;
  });
}

ReleasedGil::ReleasedGil() {
  ++scopeCount;
  currentScope = this;
  state = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  currentScope = nullptr;
  --scopeCount;
  enterPython([&] { PyEval_RestoreThread(state); });
  while (toRelease)
    std::exchange(toRelease, toRelease->next)->release();
}
