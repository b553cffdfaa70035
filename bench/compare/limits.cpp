//===- limits.cpp - What two threads can do at best -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Prints the limits as JSON. The arguments are the working sets, in bytes, at
// which to measure the bandwidth.
//
//===----------------------------------------------------------------------===//

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

#if defined(__AVX512F__)
constexpr int lanes = 16;
#elif defined(__AVX__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif
using Vector = float __attribute__((vector_size(lanes * sizeof(float))));

/// Makes the compiler assume that the memory at `data` is read and written
/// here.
static void escape(void *data) { asm volatile("" : : "r"(data) : "memory"); }

/// Pins the calling thread to the index-th CPU of `allowed`, if there is one.
static void pin(const cpu_set_t &allowed, int index) {
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed) || index-- != 0)
      continue;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
  }
}

/// Spins, but yields now and then in case the other thread needs this core.
static void spinUntil(const std::atomic<long> &counter, long value) {
  for (unsigned spins = 1; counter.load(std::memory_order_acquire) < value;
       ++spins)
    if (spins % 4096 == 0)
      std::this_thread::yield();
}

/// Runs work(0) and work(1) side by side for `budget`; returns the quickest
/// trial's seconds.
template <typename Work>
static double bestTime(Seconds budget, Work work) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  alignas(128) std::atomic<long> started{0};
  alignas(128) std::atomic<long> finished{0};
  bool stop = false;
  std::thread other([&] {
    pin(allowed, 1);
    for (long trial = 1; spinUntil(started, trial), !stop; ++trial) {
      work(1);
      finished.store(trial, std::memory_order_release);
    }
  });
  pin(allowed, 0);
  Seconds best = Seconds::max();
  const auto deadline = Clock::now() + budget;
  for (long trial = 1; trial <= 3 || Clock::now() < deadline; ++trial) {
    const auto start = Clock::now();
    started.store(trial, std::memory_order_release);
    work(0);
    spinUntil(finished, trial);
    best = std::min<Seconds>(best, Clock::now() - start);
  }
  stop = true;
  ++started;
  other.join();
  sched_setaffinity(0, sizeof allowed, &allowed);
  return best.count();
}

static double flopsPerSecond() {
  // Enough independent sums to hide the FMA latency.
  constexpr int chains = 12;
  constexpr long steps = 200'000;
  const double seconds = bestTime(Seconds(0.5), [](int) {
    Vector seeds[chains] = {};
    escape(seeds);
    const Vector scale = seeds[0] + 0.5f, offset = seeds[1] + 1.0f;
    Vector sums[chains];
#pragma GCC unroll chains
    for (int i = 0; i < chains; ++i)
      sums[i] = seeds[i];
    for (long step = 0; step < steps; ++step) {
#pragma GCC unroll chains
      for (Vector &sum : sums)
        sum = sum * scale + offset;
    }
#pragma GCC unroll chains
    for (int i = 0; i < chains; ++i)
      seeds[i] = sums[i];
    escape(seeds);
  });
  return 2 * (2.0 * lanes * chains * steps) / seconds;
}

/// Bytes read plus bytes written, over `bytes` of memory in all, so caches
/// count as they would.
static double bytesPerSecond(size_t bytes) {
  const size_t count = std::max<size_t>(bytes / 4 / sizeof(Vector), 16);
  const size_t size = count * sizeof(Vector);
  const size_t repeats = std::max<size_t>((4 << 20) / size, 1);
  std::vector<Vector> buffers[2] = {std::vector<Vector>(2 * count),
                                    std::vector<Vector>(2 * count)};
  auto timeCopy = [&](auto copy) {
    return bestTime(Seconds(0.1), [&](int thread) {
      Vector *data = buffers[thread].data();
      for (size_t i = 0; i < repeats; ++i) {
        copy(data + count, data);
        escape(data);
      }
    });
  };
  // Which is quicker depends on the size and the CPU.
  const double library =
      timeCopy([&](Vector *to, Vector *from) { std::memcpy(to, from, size); });
  const double loop = timeCopy([count](Vector *to, Vector *from) {
    for (size_t i = 0; i < count; ++i)
      to[i] = from[i] + 1.0f; // The addition keeps this from becoming memcpy.
  });
  // Weights are only read, and several streams of them arrive faster than one.
  const double reading = timeCopy([count](Vector *, Vector *from) {
    constexpr size_t streams = 8;
    const size_t length = 2 * count / streams;
    Vector sums[streams] = {};
    for (size_t i = 0; i < length; ++i) {
#pragma GCC unroll streams
      for (size_t stream = 0; stream < streams; ++stream)
        sums[stream] += from[stream * length + i];
    }
    Vector total = {};
#pragma GCC unroll streams
    for (const Vector &sum : sums)
      total += sum;
    escape(&total);
  });
  return 4.0 * size * repeats / std::min({library, loop, reading});
}

static double roundTripSeconds() {
  constexpr long trips = 200;
  alignas(128) std::atomic<long> ball{0};
  const double seconds = bestTime(Seconds(0.2), [&](int thread) {
    const long base = ball.load() / 2 * 2;
    for (long turn = base + thread; turn < base + 2 * trips; turn += 2) {
      spinUntil(ball, turn);
      ball.store(turn + 1, std::memory_order_release);
    }
  });
  return seconds / trips;
}

int main(int argc, char **argv) {
  std::printf("{\"flops_per_s\": %g, ", flopsPerSecond());
  std::printf("\"round_trip_s\": %g, \"bytes_per_s\": [", roundTripSeconds());
  for (int i = 1; i < argc; ++i)
    std::printf("%s%g", i > 1 ? ", " : "",
                bytesPerSecond(std::strtoull(argv[i], nullptr, 10)));
  std::puts("]}");
}
