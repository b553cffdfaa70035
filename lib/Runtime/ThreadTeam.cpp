//===- ThreadTeam.cpp - Persistent device threads -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ThreadTeam.h"

#include "ParallelDevice/Runtime/Host.h"
#include "ParallelDevice/Support/Strings.h"
#include "Spin.h"

#include <algorithm>
#include <atomic>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <system_error>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;

namespace {
/// A count that one thread raises and another waits for. Unlike
/// `std::atomic::wait`, it leaves spinning to the waiter's choice.
class Signal {
public:
  void post(uint32_t count) {
    if (word.exchange(count << 1) & asleep)
      syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  }

  void wait(uint32_t count, bool maySpin) {
    auto isPosted = [&] { return (word.load() & ~asleep) == count << 1; };
    if (maySpin && spinUntil(isPosted))
      return;
    uint32_t before = (count - 1) << 1, expected = before;
    word.compare_exchange_strong(expected, before | asleep);
    while (!isPosted())
      syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, before | asleep, nullptr,
              nullptr, 0);
  }

private:
  static constexpr uint32_t asleep = 1;
  std::atomic<uint32_t> word = 0;
};
} // namespace

struct ThreadTeam::Worker {
  static void *main(void *self) {
    auto &worker = *static_cast<Worker *>(self);
    bool maySpin = false;
    for (uint32_t count = 1;; ++count) {
      worker.started.wait(count, maySpin);
      if (!worker.job)
        return nullptr;
      maySpin = worker.maySpin;
      worker.job(worker.argument, worker.part, maySpin);
      worker.finished.post(count);
    }
  }

  /// A null job ends the thread.
  void start(Job newJob, void *newArgument, bool newMaySpin) {
    job = newJob;
    argument = newArgument;
    maySpin = newMaySpin;
    started.post(++jobCount);
  }

  // The job arrives in the same cache line as its signal.
  alignas(sharingDistance) Signal started;
  uint32_t jobCount = 0;
  Job job = nullptr;
  void *argument = nullptr;
  size_t part = 0;
  pthread_t thread = {};
  bool maySpin = false;

  alignas(sharingDistance) Signal finished;
};

ThreadTeam::ThreadTeam() : coreCount(getUsableCoreCount()) {}

ThreadTeam::~ThreadTeam() {
  for (auto &worker : workers)
    worker->start(nullptr, nullptr, false);
  for (auto &worker : workers)
    pthread_join(worker->thread, nullptr);
}

Status ThreadTeam::reserve(size_t partCount) {
  while (workers.size() + 1 < partCount) {
    Worker &worker = *workers.emplace_back(std::make_unique<Worker>());
    worker.part = workers.size();

    // Generated code keeps small buffers on the stack.
    pthread_attr_t attributes;
    size_t stackSize = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stackSize);
    pthread_attr_setstacksize(&attributes,
                              std::max<size_t>(stackSize, 8 << 20));
    int error =
        pthread_create(&worker.thread, &attributes, Worker::main, &worker);
    pthread_attr_destroy(&attributes);
    if (error) {
      workers.pop_back();
      return Error{
          ErrorCode::System,
          strCat("cannot start a thread for each of ", partCount,
                 " devices: ", std::generic_category().message(error))};
    }
    pthread_setname_np(worker.thread, strCat("pdev-", worker.part).c_str());
  }
  return {};
}

void ThreadTeam::run(size_t partCount, Job job, void *argument) {
  assert(partCount <= workers.size() + 1 && "reserve comes first");
  if (partCount == 0)
    return;
  // All the teams of a process compete for the same cores.
  alignas(sharingDistance) static std::atomic<size_t> busyThreads;
  bool maySpin = (busyThreads += partCount) <= coreCount;

  for (size_t i = 0; i + 1 < partCount; ++i)
    workers[i]->start(job, argument, maySpin);
  job(argument, 0, maySpin);
  for (size_t i = 0; i + 1 < partCount; ++i)
    workers[i]->finished.wait(workers[i]->jobCount, maySpin);
  busyThreads -= partCount;
}
