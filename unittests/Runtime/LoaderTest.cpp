//===- LoaderTest.cpp - Loading native code -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"
#include "ParallelDevice/Runtime/IO/Distribution.h"
#include "ParallelDevice/Support/Files.h"

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;

TEST(Loader, RunsAFileOnOtherDevicesThanItNames) {
  pdx::File file = makeModuleFile(2, "accumulate");
  file.arguments = {perDevice(2, "2xf32", true), perDevice(2, "2xf32")};
  file.results = {perDevice(2, "2xf32")};
  TemporaryDirectory directory = take(TemporaryDirectory::create());
  std::string path = directory.getPath() + "/a.pdx";
  ASSERT_OK(writeFile(path, pdx::write(file)));

  Executable executable = take(Executable::loadFile(
      Context(), path, std::array{name("CPU:5"), name("CPU:3")}));
  std::array values{host<float>("2xf32", {1, 8})};
  std::vector results = take(
      executable.call(std::array{take(distribute(executable, 0, values)),
                                 take(distribute(executable, 1, values))}));
  const Tensor &result = results[0].unpack()[1];
  EXPECT_EQ(result.getDevice()->getName().shortStr(), "CPU:3");
  EXPECT_EQ(take(result.toHost()), host<float>("2xf32", {1, 2}));
}

TEST(Loader, EachLoadGetsItsOwnLibrary) {
  std::vector<Executable> loaded;
  for (int i = 0; i < 5; ++i) {
    loaded.push_back(
        take(Executable::load(Context(), makeModuleFile(1, "count_calls"))));
    EXPECT_EQ(messageOf(loaded.back().call({})),
              "the program failed with status 1");
  }
}

TEST(Loader, RefusesWhatCannotRun) {
  pdx::File good = makeModuleFile(1, "count_calls"), file = good;
  auto load = [&](const std::vector<DeviceName> &devices = {}) {
    return Executable::load(Context(), std::exchange(file, good), devices);
  };
  file.code[0].architecture = "riscv64";
  EXPECT_FAILS(load(), "is compiled for 'riscv64'");
  file.code[0].level = "x86-64-v5";
  EXPECT_FAILS(load(), "needs a CPU of level 'x86-64-v5'");
  file.code[0].level = strCat(getHostLevel(), "+unknown");
  EXPECT_FAILS(load(), "+unknown', and this one is");
  file.code[0].abiVersion = 99;
  EXPECT_FAILS(load(), "version 99");
  file.code[0].bytes = std::string(100, 'x');
  EXPECT_FAILS(load(), "cannot load the program's code: invalid ELF header");
  file.programs[0].symbol = "absent";
  EXPECT_FAILS(load(), "no entry point 'absent'");
  file.devices[0].program = 9;
  EXPECT_FAILS(load(), "no program 9");
  EXPECT_FAILS(load({name("TPU:0")}), "unknown device 'TPU:0'");
  EXPECT_FAILS(load({{}, {}}), "is compiled for 1 device, but got 2");
}
