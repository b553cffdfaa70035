//===- DriverTest.cpp - pd-run on a compiled file -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Npy.h"
#include "Runtime/Harness.h"

#include <filesystem>
#include <sstream>

using namespace pd;
using namespace pd::test;
namespace fs = std::filesystem;

namespace {
struct Driver : testing::Test {
  void SetUp() override {
    fs::current_path(directory.getPath());
    file.arguments = {perDevice(2, "2xf32", true), perDevice(2, "2xf32")};
    file.results = {perDevice(2, "2xf32")};
    save("a.npy", host<float>("2xf32", {1, 8}));
    save("b.npy", host<float>("2xf32", {0, -1}));
  }
  void TearDown() override { fs::current_path(home); }

  static void save(const std::string &path, const HostTensor &value) {
    ASSERT_OK(writeFile(path, encodeNpy(value)));
  }

  /// Returns all that the tool prints.
  std::string run(const std::string &flags, int expectedStatus = 0) {
    EXPECT_OK(writeFile("f.pdx", pdx::write(file)));
    std::istringstream stream("pd-run f.pdx " + flags);
    std::vector<std::string> words(std::istream_iterator<std::string>(stream),
                                   {});
    std::vector<const char *> argv(words.size());
    for (size_t i = 0; i < words.size(); ++i)
      argv[i] = words[i].c_str();
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    int status = run::runTool(argv.size(), argv.data());
    std::string printed = testing::internal::GetCapturedStdout();
    printed += testing::internal::GetCapturedStderr();
    EXPECT_EQ(status, expectedStatus) << printed;
    return printed;
  }

  fs::path home = fs::current_path();
  TemporaryDirectory directory = take(TemporaryDirectory::create());
  pdx::File file = makeModuleFile(2, "accumulate");
};
} // namespace

TEST_F(Driver, PrintsEachComponent) {
  EXPECT_EQ(run("--replicate --function f --devices cpu:3,cpu:1 --input a.npy "
                "--input a.npy,b.npy"),
            "result_0.d0: tensor<2xf32> on CPU:3 = [1, 2]\n"
            "result_0.d1: tensor<2xf32> on CPU:1 = [0, -1]\n"
            "arg_0.d0: tensor<2xf32> on CPU:3 = [2, 16]\n"
            "arg_0.d1: tensor<2xf32> on CPU:1 = [1, 7]\n");
}

TEST_F(Driver, CutsAndAssemblesGlobalValues) {
  pdx::Parameter split{pdx::Distribution::Global,
                       false,
                       spec("2xf32"),
                       {{0, spec("1xf32"), {0}}, {1, spec("1xf32"), {1}}}};
  file.arguments = {split, split};
  file.arguments[0].isVariable = true;
  file.results = {split};
  EXPECT_EQ(run("--input b.npy --input a.npy"),
            "result_0: tensor<2xf32> on CPU:0,CPU:1 = [1, 2]\n"
            "arg_0: tensor<2xf32> on CPU:0,CPU:1 = [1, 7]\n");
  EXPECT_EQ(run("--replicate", 1),
            "pd-run: error: 'f.pdx' was not compiled with --replicate\n");
}

TEST_F(Driver, ABenchmarkWritesTheFirstCall) {
  std::string line =
      run("--input a.npy --input a.npy --output-dir out/deep --benchmark 5");
  EXPECT_TRUE(
      line.starts_with("{\"median_us\": ") &&
      line.ends_with(", \"compile_ms\": 0, \"calls\": 5, \"weights\": []}\n"))
      << line;
  EXPECT_EQ(take(decodeNpy(take(readFile("out/deep/arg_0.d1.npy")))),
            host<float>("2xf32", {2, 16}));
}

TEST_F(Driver, AFailedWriteReplacesNothing) {
  fs::create_directories("out/arg_0.d1.npy");
  ASSERT_OK(writeFile("out/result_0.d0.npy", "old"));
  run("--input a.npy --input a.npy --output-dir out", 1);
  EXPECT_EQ(take(readFile("out/result_0.d0.npy")), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator("out"), {}), 2);
}

TEST_F(Driver, ExplainsBadInputs) {
  save("wide.npy", host<double>("2xf64", {1, 2}));
  save("short.npy", host<float>("1xf32", {1}));
  EXPECT_EQ(run("--input a.npy --input a.npy,wide.npy", 1),
            "f.mlir:1:2: error: argument 1 must be tensor<2xf32>, but "
            "'wide.npy' holds tensor<2xf64>; convert it with "
            "astype(np.float32)\n");
  EXPECT_EQ(run("--input short.npy --input a.npy", 1),
            "f.mlir:1:2: error: argument 0 must be tensor<2xf32>, but "
            "'short.npy' holds tensor<1xf32>\n");
  EXPECT_EQ(run("--input a.npy,a.npy,a.npy --input a.npy", 1),
            "f.mlir:1:2: error: argument 0 takes one file for all devices, or "
            "2, but --input lists 3\n");
  EXPECT_EQ(run("--input a.npy", 1),
            "pd-run: error: 'f' takes 2 arguments, but got 1; give one --input "
            "for each\n");
}

TEST_F(Driver, RejectsBadOptions) {
  for (const char *flags : {"--function g", "--target-cpu x86-64",
                            "--devices CPU:0", "--devices CPU:0,TPU:0"})
    run(std::string(flags) + " --input a.npy --input a.npy", 1);
  for (const char *flags : {"--benchmark 0", "--benchmark 1.5", "--timeout nan",
                            "--timeout -1", "--timeout 1s"})
    run(flags, 2);
}

TEST_F(Driver, ATimeoutEndsTheRun) {
  file = makeModuleFile(2, "never_end");
  EXPECT_EQ(run("--timeout 0.01 --output-dir out", 1),
            "pd-run: error: the call exceeded its deadline of 0.01 s\n");
  EXPECT_FALSE(fs::exists("out"));
}
