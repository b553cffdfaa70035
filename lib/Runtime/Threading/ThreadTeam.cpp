//===- ThreadTeam.cpp - Persistent threads --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Threading/ThreadTeam.h"

#include "ParallelDevice/Support/Strings.h"
#include "Threading/Spin.h"

#include <algorithm>
#include <atomic>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <system_error>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;

static cpu_set_t getProcessAffinity() {
  cpu_set_t set;
  if (sched_getaffinity(getpid(), sizeof(set), &set) == 0)
    return set;
  CPU_ZERO(&set);
  for (long cpu = sysconf(_SC_NPROCESSORS_ONLN); cpu-- > 0;)
    CPU_SET(cpu, &set);
  return set;
}

std::vector<int> runtime::getAllowedCpus() {
  cpu_set_t set = getProcessAffinity();
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &set))
      cpus.push_back(cpu);
  return cpus;
}

Result<pthread_t> runtime::startThread(const std::string &name,
                                       void *(*main)(void *), void *argument) {
  // Generated code keeps small buffers on the stack.
  pthread_attr_t attributes;
  size_t stackSize = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &stackSize);
  pthread_attr_setstacksize(&attributes, std::max<size_t>(stackSize, 8 << 20));
  pthread_t thread = {};
  int error = pthread_create(&thread, &attributes, main, argument);
  pthread_attr_destroy(&attributes);
  if (error)
    return Error{ErrorCode::System,
                 strCat("cannot start the thread ", name, ": ",
                        std::generic_category().message(error))};
  pthread_setname_np(thread, name.c_str());
  return thread;
}

namespace {
/// A count that one thread raises and another waits for. Unlike
/// `std::atomic::wait`, it leaves spinning to the waiter's choice.
class Signal {
public:
  /// Counts are even.
  static constexpr uint32_t step = 2;

  void post(uint32_t count) {
    if (word.exchange(count) & asleep)
      syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  }

  /// Returns the first count that `isAwaited` accepts.
  template <typename Predicate>
  uint32_t wait(bool maySpin, const Predicate &isAwaited) {
    uint32_t seen = 0;
    auto isPosted = [&] { return isAwaited((seen = word.load()) & ~asleep); };
    if (!maySpin || !spinUntil(isPosted))
      while (!isPosted())
        if (word.compare_exchange_strong(seen, seen | asleep))
          syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, seen | asleep, nullptr,
                  nullptr, 0);
    return seen & ~asleep;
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
    for (uint32_t count = 0;;) {
      count = worker.started.wait(
          maySpin, [&](uint32_t posted) { return posted != count; });
      // Only a worker that has processors of its own loses a job.
      maySpin = true;
      if (!worker.claim(count))
        continue;
      if (!worker.job)
        return nullptr;
      maySpin = !worker.cpus.empty();
      worker.job(worker.argument, worker.part, worker.cpus);
      worker.finished.post(count);
    }
  }

  /// Succeeds for one thread, which may then read the job.
  bool claim(uint32_t count) {
    uint32_t previous = count - Signal::step;
    return claimed.compare_exchange_strong(previous, count);
  }

  /// A null job ends the thread.
  void start(Job newJob, void *newArgument) {
    job = newJob;
    argument = newArgument;
    started.post(jobCount += Signal::step);
  }

  /// Schedulers may keep a woken thread on its waker's processor for a long
  /// time.
  void moveTo(Cpus newCpus) {
    if (newCpus.data() == cpus.data() && newCpus.size() == cpus.size())
      return;
    cpus = newCpus;
    cpu_set_t set = cpus.empty() ? getProcessAffinity() : cpu_set_t{};
    for (int cpu : cpus)
      CPU_SET(cpu, &set);
    pthread_setaffinity_np(thread, sizeof(set), &set);
  }

  void join() {
    finished.wait(!cpus.empty(), [count = jobCount](uint32_t posted) {
      return posted == count;
    });
  }

  // The job arrives in the same cache line as its signal.
  alignas(sharingDistance) Signal started;
  std::atomic<uint32_t> claimed = 0;
  uint32_t jobCount = 0;
  Job job = nullptr;
  void *argument = nullptr;
  size_t part = 0;
  Cpus cpus;
  pthread_t thread = {};

  alignas(sharingDistance) Signal finished;
};

ThreadTeam::ThreadTeam() = default;

ThreadTeam::~ThreadTeam() {
  for (auto &worker : workers)
    worker->start(nullptr, nullptr);
  for (auto &worker : workers)
    pthread_join(worker->thread, nullptr);
}

Status ThreadTeam::reserve(size_t partCount) {
  while (workers.size() + 1 < partCount) {
    // Nothing may fail once the thread runs.
    workers.reserve(partCount);
    auto worker = std::make_unique<Worker>();
    worker->part = workers.size() + 1;
    Result<pthread_t> thread =
        startThread(strCat("pdev-", worker->part), Worker::main, worker.get());
    if (!thread)
      return thread.error();
    worker->thread = *thread;
    workers.push_back(std::move(worker));
  }
  return {};
}

/// The caller's thread is not ours to bind, so it gets the range that it is in.
Cpus ThreadTeam::start(size_t partCount, Cpus cpus, Job job, void *argument) {
  assert(partCount <= workers.size() + 1 && "reserve comes first");
  size_t share = cpus.size() / partCount, first = 0;
  if (share > 0 && partCount > 1)
    first =
        (std::ranges::lower_bound(cpus, sched_getcpu()) - cpus.begin()) / share;
  auto getRange = [&](size_t part) {
    return share ? cpus.subspan((first + part) % partCount * share, share)
                 : Cpus();
  };
  for (size_t part = 1; part < partCount; ++part) {
    workers[part - 1]->moveTo(getRange(part));
    workers[part - 1]->start(job, argument);
  }
  return getRange(0);
}

void ThreadTeam::run(size_t partCount, Cpus cpus, Job job, void *argument) {
  if (partCount == 0)
    return;
  job(argument, 0, start(partCount, cpus, job, argument));
  for (auto &worker : std::span(workers).first(partCount - 1))
    worker->join();
}

void ThreadTeam::share(size_t partCount, Cpus cpus, Job job, void *argument) {
  job(argument, 0, start(partCount, cpus, job, argument));
  std::span helpers = std::span(workers).first(partCount - 1);
  for (auto &worker : helpers) {
    if (worker->claim(worker->jobCount)) {
      job(argument, worker->part, {});
      worker->finished.post(worker->jobCount);
    }
  }
  for (auto &worker : helpers)
    worker->join();
}
