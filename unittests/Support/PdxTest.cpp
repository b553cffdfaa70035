//===- PdxTest.cpp - The executable file format ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Pdx.h"
#include "ParallelDevice/Support/Hash.h"
#include "TestSupport.h"

using namespace pd;
using namespace pd::pdx;
using namespace pd::test;

static constexpr size_t headerSize = 24;

static File example() {
  File file;
  file.functionName = "f";
  file.fingerprint = "0123";
  file.code = {{CodeKind::HostLibrary, "x86_64", "x86-64", 1, "code"}};
  file.programs = {{0, "entry", 128}};
  file.devices = {{name("CPU:0").completed(), 0},
                  {name("CPU:1").completed(), 0},
                  {name("CPU:2").completed()}};
  file.arguments = {
      {Distribution::Global,
       true,
       spec("3x2xf32"),
       {{0, spec("2x2xf32"), {0, 0}}, {1, spec("1x2xf32"), {2, 0}}},
       "a.mlir:1:2"}};
  file.results = {{Distribution::PerDevice,
                   false,
                   std::nullopt,
                   {{0, spec("?xi1")}, {1, spec("i1")}}}};
  return file;
}

TEST(Pdx, RoundTrips) {
  std::string bytes = write(example());
  EXPECT_TRUE(hasMagic(bytes));
  File file = take(read(bytes));
  EXPECT_EQ(write(file), bytes);
  EXPECT_EQ(file.devices.at(2).program, std::nullopt);
  EXPECT_EQ(file.arguments.at(0).components.at(1).offsets.at(0), 2);
  EXPECT_EQ(file.arguments.at(0).location, "a.mlir:1:2");
  EXPECT_EQ(file.code.at(0).bytes, "code");
  EXPECT_EQ(file.fingerprint, "0123");
}

TEST(Pdx, RefusesANewerVersionByName) {
  std::string bytes = write(example());
  bytes[4] = 7;
  EXPECT_FAILS(read(bytes), "format version 7");
}

TEST(Pdx, FindsAnyTruncationOrFlippedByte) {
  std::string good = write(example());
  EXPECT_FALSE(read(good + 'x'));
  for (size_t i = 0; i < good.size(); ++i) {
    EXPECT_FALSE(read(good.substr(0, i)));
    std::string bad = good;
    bad[i] ^= 1;
    EXPECT_FALSE(read(bad));
  }
}

TEST(Pdx, SurvivesDamageBehindAValidChecksum) {
  std::string good = write(example());
  for (size_t i = headerSize; i < good.size(); ++i) {
    for (char byte : "\1\2\x7f\x80\xff") {
      std::string bad = good;
      bad[i] = byte;
      uint64_t sum = checksum(bad.substr(headerSize));
      std::memcpy(&bad[headerSize - sizeof(sum)], &sum, sizeof(sum));
      if (Result<File> file = read(bad)) {
        EXPECT_OK(read(write(*file)));
      }
    }
  }
}

TEST(Pdx, VerifiesWhatTheRuntimeReliesOn) {
  File file = example();
  auto expectInvalid = [&](std::string_view message) {
    EXPECT_FAILS(read(write(file)), message);
    file = example();
  };
  auto piece = [&]() -> Component & { return file.arguments[0].components[1]; };

  file.programs[0].code = 1;
  expectInvalid("no code 1");
  file.devices[0].program = 1;
  expectInvalid("no program 1");
  file.devices[0].name = name("CPU:0");
  expectInvalid("incomplete");
  piece().device = 3;
  expectInvalid("argument 0: there is no device 3");
  piece().device = 2;
  expectInvalid("device 2 has no program");
  piece().offsets = {3, 0};
  expectInvalid("outside");
  piece().offsets = {1, 0};
  expectInvalid("overlap");
  piece().offsets = {};
  expectInvalid("rank");
  piece().type = spec("1x1xf32");
  expectInvalid("do not cover");
  piece().type = spec("?x2xf32");
  expectInvalid("static");
  piece().type = spec("1x2xi32");
  expectInvalid("element type");
  file.arguments[0].globalType.reset();
  expectInvalid("global type");
  file.results[0].distribution = Distribution::Single;
  expectInvalid("result 0: it cannot have 2 components");
  file.results[0].isVariable = true;
  expectInvalid("only an argument");
}
