//===- Blocking.cpp - Waiting without the GIL, until Ctrl-C ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Python runs its signal handlers on the main thread, which is busy running a
// device. So a handler of ours tells Python of the signal, and wakes a thread
// that cancels the call.
//
//===----------------------------------------------------------------------===//

#include "Blocking.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <dlfcn.h>
#include <mutex>
#include <optional>
#include <pthread.h>
#include <semaphore.h>
#include <thread>

namespace nb = nanobind;
using namespace pd;
using namespace pd::python;

static std::atomic<uint64_t> pressCount;

namespace {
/// It is never destroyed, since its thread never ends.
class Canceller {
public:
  Canceller() {
    sem_init(&pressed, 0, 0);
    std::thread([this] {
      while (true) {
        sem_wait(&pressed);
        std::lock_guard lock(mutex);
        cancelIfDue();
      }
    }).detach();
  }

  /// Safe in a signal handler.
  void wake() { sem_post(&pressed); }

  const api::Cancellation &arm(uint64_t presses) {
    std::lock_guard lock(mutex);
    if (std::exchange(isUsedUp, false))
      cancellation = {};
    cancelAt = presses;
    cancelIfDue();
    return cancellation;
  }
  void disarm() {
    std::lock_guard lock(mutex);
    cancelAt.reset();
  }

private:
  void cancelIfDue() {
    if (!cancelAt || pressCount < *cancelAt)
      return;
    cancellation.cancel();
    isUsedUp = true;
  }

  sem_t pressed;
  std::mutex mutex;
  api::Cancellation cancellation;
  std::optional<uint64_t> cancelAt;
  bool isUsedUp = false;
};
} // namespace

static std::atomic<Canceller *> canceller;
static unsigned long mainThread;
/// A handler of the user's may want the call to finish, so it gets one chance.
static uint64_t pressesToCancel = 1;

static void onInterrupt(int) {
  int error = errno;
  PyErr_SetInterrupt();
  ++pressCount;
  if (Canceller *current = canceller)
    current->wake();
  errno = error;
}

static bool isInPython(void (*handler)(int)) {
  Dl_info own, python;
  return dladdr(reinterpret_cast<void *>(handler), &own) &&
         dladdr(reinterpret_cast<void *>(PyErr_SetInterrupt), &python) &&
         own.dli_fbase == python.dli_fbase;
}

/// Each `signal.signal` puts Python's handler back, as notebooks do for every
/// cell. That of another library is left alone.
static void replacePythonsHandler() {
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == onInterrupt || !isInPython(action.sa_handler))
    return;
  nb::module_ signal = nb::module_::import_("signal");
  pressesToCancel =
      signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler"))
          ? 1
          : 2;
  action.sa_handler = onInterrupt;
  sigaction(SIGINT, &action, nullptr);
}

void InterruptScope::initialize() {
  mainThread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    canceller = nullptr;
    mainThread = PyThread_get_thread_ident();
  });
}

InterruptScope::InterruptScope()
    : isOnMainThread(PyThread_get_thread_ident() == mainThread) {
  if (!isOnMainThread) {
    cancellation = &ReleasedGil::getExitCancellation();
    return;
  }
  if (!canceller)
    canceller = new Canceller;
  replacePythonsHandler();
  // In this order, so that no press falls between Python and the canceller.
  uint64_t before = pressCount;
  if (PyErr_CheckSignals() != 0)
    throw nb::python_error();
  cancellation = &canceller.load()->arm(before + pressesToCancel);
}

InterruptScope::~InterruptScope() {
  if (isOnMainThread)
    canceller.load()->disarm();
}

std::vector<api::Tensor>
python::execute(const api::Executable &executable,
                const std::vector<api::Tensor> &arguments, double timeout,
                Trace *trace) {
  return block(
      [&](const api::Limits &limits) {
        return trace ? executable.execute(arguments, limits, trace->text)
                     : executable.execute(arguments, limits);
      },
      timeout);
}
