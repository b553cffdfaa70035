//===- pd-bench.cpp - Matmul beside oneDNN, and the cost of a call --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/IO/Distribution.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <dnnl.h>
#include <functional>
#include <random>

using namespace pd;
using namespace pd::runtime;
using Floats = std::vector<float>;

[[noreturn]] static void fail(const std::string &message) {
  std::fprintf(stderr, "pd-bench: error: %s\n", message.c_str());
  std::exit(EXIT_FAILURE);
}

template <typename T>
static T take(Result<T> result) {
  if (!result)
    fail(result.error().message);
  return std::move(*result);
}

namespace {
/// A compiled program with seeded inputs on its devices.
class Workload {
public:
  explicit Workload(const std::string &name)
      : executable(take(Executable::loadFile(Context({.threadCount = 1}),
                                             PDEV_BENCH_PROGRAMS "/" + name))),
        call(prepare()) {}

  const Floats &getInput(size_t index) const { return inputs[index]; }

  void run() {
    if (Status status = call.run(); !status)
      fail(status.error().message);
  }

  void checkResult(const Floats &expected) {
    for (const HostTensor &component :
         take(collect(executable.getFile().results[0], call.getResults()[0]))) {
      Floats actual(expected.size());
      std::memcpy(actual.data(), component.bytes.data(),
                  component.bytes.size());
      if (!std::ranges::equal(actual, expected, [](float a, float b) {
            return std::abs(a - b) < 1e-3;
          }))
        fail("the result is wrong");
    }
  }

private:
  Call prepare() {
    std::mt19937 generator(0); // NOLINT(bugprone-random-generator-seed)
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::vector<ParallelTensor> arguments;
    for (const pdx::Parameter &parameter : executable.getFile().arguments) {
      HostTensor value = HostTensor::zeros(parameter.components[0].type);
      Floats &input = inputs.emplace_back(value.bytes.size() / sizeof(float));
      std::ranges::generate(input, [&] { return uniform(generator); });
      std::memcpy(value.bytes.data(), input.data(), value.bytes.size());
      arguments.push_back(
          take(distribute(executable, arguments.size(), {&value, 1})));
    }
    return take(executable.prepare(arguments));
  }

  Executable executable;
  std::vector<Floats> inputs;
  Call call;
};
} // namespace

/// The median seconds of each contender. They take turns, so that a change in
/// the machine's load affects all alike.
static std::vector<double>
race(const std::vector<std::function<void()>> &contenders, size_t rounds) {
  std::vector<std::vector<double>> times(contenders.size());
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < contenders.size(); ++i) {
      auto start = std::chrono::steady_clock::now();
      contenders[i]();
      std::chrono::duration<double> time =
          std::chrono::steady_clock::now() - start;
      times[i].push_back(time.count());
    }
  }
  std::vector<double> medians;
  for (std::vector<double> &samples : times) {
    std::ranges::sort(samples);
    medians.push_back(samples[rounds / 2]);
  }
  return medians;
}

static bool benchmarkMatmul() {
  // oneDNN uses every core if it was built with OpenMP.
  if (void *setThreads = dlsym(RTLD_DEFAULT, "omp_set_num_threads"))
    reinterpret_cast<void (*)(int)>(setThreads)(1);
  constexpr int64_t n = 512;
  Workload ours("matmul.pdx");
  Floats product(n * n);
  auto baseline = [&] {
    if (dnnl_sgemm('N', 'N', n, n, n, 1, ours.getInput(0).data(), n,
                   ours.getInput(1).data(), n, 0, product.data(),
                   n) != dnnl_success)
      fail("dnnl_sgemm failed");
  };
  std::vector<double> seconds = race({[&] { ours.run(); }, baseline}, 300);
  ours.checkResult(product);
  double gigaflops = 2e-9 * n * n * n, ratio = seconds[1] / seconds[0];
  std::printf(
      "f32 matmul 512^3, one thread: %.1f GFLOP/s, oneDNN %.1f GFLOP/s, "
      "ratio %.2f (target: at least 0.80)\n",
      gigaflops / seconds[0], gigaflops / seconds[1], ratio);
  return ratio >= 0.8;
}

static bool benchmarkCall() {
  Workload ours("add.pdx");
  double microseconds = 1e6 * race({[&] { ours.run(); }}, 200'000)[0];
  Floats sum = ours.getInput(0);
  std::ranges::transform(sum, ours.getInput(1), sum.begin(), std::plus<>());
  ours.checkResult(sum);
  std::printf("replicated call, two devices: %.2f us (target: under 5)\n",
              microseconds);
  return microseconds < 5;
}

int main() {
  bool matmulHolds = benchmarkMatmul(), callHolds = benchmarkCall();
  return matmulHolds && callHolds ? EXIT_SUCCESS : EXIT_FAILURE;
}
