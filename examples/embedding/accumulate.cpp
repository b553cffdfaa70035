//===- accumulate.cpp - Asynchronous calls, from C++ ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Its argument is accumulate.mlir, after pd-compile with
// `--replicate --devices CPU:0,CPU:1`.
//
//===----------------------------------------------------------------------===//

#include <ParallelDevice/pdev.hpp>

#include <cstdlib>
#include <iostream>

using namespace pd::api;

static void run(const char *path) {
  Context context;
  Device first = context.findDevice("CPU:0"),
         second = context.findDevice("CPU:1");
  Device parallel = context.addParallelDevice("CUSTOM:0", {first, second});
  Executable step = Executable::loadFile(context, path, parallel);

  Tensor x = Tensor::pack(
      parallel, {Tensor::create<float>(first, PDEV_F32, {2}, {1, 2}),
                 Tensor::create<float>(second, PDEV_F32, {2}, {3, 4})});
  Tensor total =
      Tensor::create<float>(parallel, PDEV_F32, {2}, {0, 0}).createVariable();

  std::vector<Future> calls;
  while (calls.size() < 100)
    calls.push_back(
        step.executeAsync({x, total}, std::chrono::minutes(1)).future);
  for (const Future &call : calls)
    call.wait();
  std::cout << total.describe() << '\n';
}

int main(int argc, char **argv) {
  try {
    run(argc > 1 ? argv[1] : "accumulate.pdx");
    return EXIT_SUCCESS;
  } catch (const Error &error) {
    std::cerr << error.location << (error.location.empty() ? "" : ": ")
              << "error: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
