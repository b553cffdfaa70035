//===- CommandLineTest.cpp - Flags and plans ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Plan.h"
#include "TestSupport.h"

using namespace pd;
using namespace pd::test;

namespace {
struct Parsed {
  explicit Parsed(std::vector<const char *> words) {
    Plan::addOptions(commandLine);
    commandLine.add({"-i", "FILE", "An input.", /*repeatable=*/true});
    words.insert(words.begin(), "tool");
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    status = commandLine.parse(words.size(), words.data());
    printed = testing::internal::GetCapturedStdout();
    printed += testing::internal::GetCapturedStderr();
  }

  CommandLine commandLine{"tool", "FILE", "Does things.", "tool a.mlir"};
  std::optional<int> status;
  std::string printed;
};
} // namespace

TEST(CommandLine, ReadsBothFormsOfAFlag) {
  Parsed parsed({"--function=a=b", "-i", "x", "-", "-i=y", "--strict"});
  ASSERT_EQ(parsed.status, std::nullopt);
  EXPECT_EQ(parsed.commandLine.getFile(), "-");
  EXPECT_EQ(parsed.commandLine.get("--function"), "a=b");
  EXPECT_TRUE(parsed.commandLine.has("--strict"));
  EXPECT_FALSE(parsed.commandLine.has("--replicate"));
  EXPECT_EQ(parsed.commandLine.getOccurrences().at(2).value, "y");
  EXPECT_EQ(Parsed({"--", "-i"}).commandLine.getFile(), "-i");
}

TEST(CommandLine, RejectsBadUsage) {
  auto expectUsage = [](std::vector<const char *> words,
                        const std::string &message) {
    Parsed parsed(std::move(words));
    EXPECT_EQ(parsed.status, exitUsage);
    EXPECT_EQ(parsed.printed,
              "tool: error: " + message + "; see 'tool --help'\n");
  };
  expectUsage({}, "no input file");
  expectUsage({"a", "b"}, "expected one input file, but got 'a' and 'b'");
  expectUsage({"a", "--x=1"}, "unknown option '--x'");
  expectUsage({"a", "-i"}, "-i needs a value: -i FILE");
  expectUsage({"a", "-i", "--strict"}, "-i needs a value: -i FILE");
  expectUsage({"a", "--strict=1"}, "--strict takes no value");
  expectUsage({"--strict", "--strict"}, "--strict is given more than once");
}

TEST(CommandLine, PrintsHelpAndVersion) {
  Parsed help({"--help"}), version({"--version"});
  EXPECT_EQ(help.status, exitSuccess);
  EXPECT_TRUE(help.printed.starts_with("usage: tool FILE\n\nDoes things.\n"));
  EXPECT_NE(help.printed.find("  -i FILE                An input.\n"),
            std::string::npos);
  EXPECT_TRUE(help.printed.ends_with("example:\n  tool a.mlir\n"));
  EXPECT_EQ(version.status, exitSuccess);
  EXPECT_TRUE(version.printed.starts_with("tool (ParallelDevice) "));
}

TEST(CommandLine, ReportsAtTheLocation) {
  Parsed parsed({"a"});
  testing::internal::CaptureStderr();
  EXPECT_EQ(parsed.commandLine.report({ErrorCode::System, "no", "a:1:2"}),
            exitFailure);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "a:1:2: error: no\n");
}

TEST(Plan, CompletesNamesAndRoundTrips) {
  Plan plan = take(Plan::fromCommandLine(
      Parsed({"a", "--devices", "cpu:1, /task:1", "--replicate", "--function",
              "f", "--strict", "--target-cpu", "x86-64"})
          .commandLine));
  EXPECT_EQ(plan.devices.at(0), name("CPU:1").completed());
  EXPECT_EQ(plan.toArguments(),
            (std::vector<std::string>{
                "--function=f",
                "--devices=CPU:1,/job:localhost/replica:0/task:1/device:CPU:0",
                "--replicate", "--strict", "--target-cpu=x86-64"}));
}

TEST(Plan, RejectsBadDeviceLists) {
  auto withDevices = [](const std::string &list) {
    return Plan::fromCommandLine(
        Parsed({"a", "--devices", list.c_str()}).commandLine);
  };
  EXPECT_FAILS(withDevices("CPU:0,"), "empty entry");
  EXPECT_FAILS(withDevices("CPU:x"), "malformed");
  EXPECT_FAILS(withDevices(std::string(maxDeviceCount, ',')), "limit is 4096");
}
