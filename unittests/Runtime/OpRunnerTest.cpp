//===- OpRunnerTest.cpp - Single ops that are unloaded --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Eager/Op.h"
#include "TestSupport.h"

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;

/// What an op draws for sizes that alternate.
static std::vector<std::string> draw(size_t maxFunctions) {
  Context context;
  OpRunner runner(context, maxFunctions);
  Op random = take(Op::create("RandomUniform"));
  EXPECT_OK(random.setAttribute("dtype", ElementType::F32));
  EXPECT_OK(random.setAttribute("seed", int64_t{1}));
  EXPECT_OK(random.setAttribute("seed2", int64_t{2}));
  std::vector<std::string> drawn;
  for (const HostTensor &shape :
       {host("1xi32", {4}), host("2xi32", {1, 4}), host("1xi32", {4})}) {
    Handle input = take(Handle::fromHost(*take(context.findDevice({})), shape));
    Handle result = take(runner.execute(random, nullptr, {&input, 1}, {}))[0];
    drawn.emplace_back(take(result.view()).bytes);
  }
  return drawn;
}

TEST(OpRunner, AnUnloadedRandomOpGoesOn) {
  std::vector<std::string> drawn = draw(/*maxFunctions=*/1);
  EXPECT_NE(drawn[0], drawn[2]);
  EXPECT_EQ(drawn, draw(/*maxFunctions=*/8));
}
