//===- allreduce.cpp - Our all-reduce between ranks, beside MPI's ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/pdev.hpp"

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <functional>

using namespace pd::api;

static constexpr int inLoop = 16, rounds = 21;

/// Sums its argument over the devices `count` times.
static std::string getProgram(size_t elements, int count) {
  std::string type = "tensor<" + std::to_string(elements) + "xf32>",
              text = "func.func @main(%v0: " + type + ") -> " + type + " {\n";
  for (int i = 0; i < count; ++i)
    text += "%v" + std::to_string(i + 1) + " = pdev.all_reduce sum %v" +
            std::to_string(i) + " : " + type + "\n";
  return text + "return %v" + std::to_string(count) + " : " + type + "\n}";
}

/// The median microseconds of each, which take turns.
static std::vector<double>
timeInTurns(const std::vector<std::function<void()>> &bodies, int repeats) {
  std::vector<std::vector<double>> samples(bodies.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < bodies.size(); ++i) {
      bodies[i]();
      double start = MPI_Wtime();
      for (int k = 0; k < repeats; ++k)
        bodies[i]();
      samples[i].push_back((MPI_Wtime() - start) * 1e6 / repeats);
    }
  }
  std::vector<double> medians;
  for (std::vector<double> &own : samples) {
    std::ranges::sort(own);
    medians.push_back(own[rounds / 2]);
  }
  return medians;
}

static bool compare(const Context &context, Device device, size_t bytes) {
  size_t count = bytes / sizeof(float);
  std::vector<float> input(count, 1), outputs[] = {input, input};
  Tensor x =
      Tensor::create(device, PDEV_F32, {static_cast<int64_t>(count)}, input);
  auto compile = [&](int times) {
    return Executable::compile(
        context, {"", getProgram(count, times), device, {"--replicate"}});
  };
  Executable one = compile(1), many = compile(inLoop);
  auto plain = [&](int times, bool inPlace) {
    for (int i = 0; i < times; ++i)
      MPI_Allreduce(i == 0    ? input.data()
                    : inPlace ? MPI_IN_PLACE
                              : outputs[1 - i % 2].data(),
                    outputs[inPlace ? 0 : i % 2].data(), count, MPI_FLOAT,
                    MPI_SUM, MPI_COMM_WORLD);
  };
  // MPI's time is the better of its two forms.
  std::vector<double> us =
      timeInTurns({[&] { plain(inLoop, true); }, [&] { many.execute({x}); },
                   [&] { plain(inLoop, false); }},
                  std::max<int>((1 << 19) / bytes, 1));
  us[0] = std::min(us[0], us[2]);
  std::vector<double> alone =
      timeInTurns({[&] { plain(1, false); }, [&] { one.execute({x}); }},
                  std::max<int>((1 << 23) / bytes, 1));
  if (context.getRank() == 0)
    std::printf("%6zu KiB  %9.1f us  %5.2f%s  %5.2f\n", bytes >> 10,
                us[0] / inLoop, us[1] / us[0],
                bytes >= 64 << 10 && us[1] > 1.1 * us[0] ? " (missed)"
                                                         : "         ",
                alone[1] / alone[0]);
  plain(inLoop, true);
  return many.execute({x})[0].unpack()[context.getRank()].toVector<float>() ==
         outputs[0];
}

int main(int argc, char **argv) try {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  Context context;
  context.joinCluster({.communicator = MPI_Comm_c2f(MPI_COMM_WORLD),
                       .adopts_communicator = true});
  std::vector<Device> components;
  for (const std::string &task : context.getTaskNames())
    components.push_back(context.findDevice(task));
  Device device = context.addParallelDevice("", components);

  if (context.getRank() == 0)
    std::printf("size, MPI_Allreduce, ours / MPI's in a call of %d, and as a "
                "whole call\n",
                inLoop);
  bool isRight = true;
  for (size_t kibibytes : {4, 64, 256, 1024, 4096, 16384})
    isRight &= compare(context, device, kibibytes << 10);
  MPI_Finalize();
  if (!isRight)
    std::fputs("error: the results differ\n", stderr);
  return isRight ? 0 : 1;
} catch (const std::exception &error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
