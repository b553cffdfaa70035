//===- PrinterTest.cpp - Tensors as text ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Printer.h"
#include "TestSupport.h"

#include <algorithm>
#include <cmath>
#include <numeric>

using namespace pd;
using namespace pd::test;

TEST(Printer, PrintsShortestNumbers) {
  EXPECT_EQ(formatElements(
                host<float>("2x3xf32", {1, 2.5, 0.1, -NAN, -INFINITY, 1e20})),
            "[[1, 2.5, 0.1], [nan, -inf, 1e+20]]");
  EXPECT_EQ(formatElements(host<int8_t>("i8", {-7})), "-7");
  EXPECT_EQ(formatElements(host<uint8_t>("2xi1", {1, 0})), "[true, false]");
  EXPECT_EQ(formatElements(host<uint16_t>("f16", {0x3e00})), "1.5");
  EXPECT_EQ(formatElements(host<uint64_t>("ui64", {UINT64_MAX})),
            "18446744073709551615");
  EXPECT_EQ(formatElements(host("2x0xi32", {})), "[]");
}

TEST(Printer, AbbreviatesBeyond64Elements) {
  auto format = [](std::string_view type, int count) {
    Ints elements(count);
    std::iota(elements.begin(), elements.end(), 0);
    return formatElements(host(type, elements));
  };
  EXPECT_EQ(format("64xi32", 64).find("..."), std::string::npos);
  EXPECT_EQ(format("65xi32", 65), "[0, 1, 2, ..., 62, 63, 64]");
  EXPECT_TRUE(format("5x5x5xi32", 125).ends_with("62, 63, ...], ...], ...]"));
}
