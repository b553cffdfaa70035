//===- TensorTest.cpp - Tensor types, pieces and half floats --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/HalfFloats.h"
#include "ParallelDevice/Support/SplitRule.h"
#include "TestSupport.h"

#include <array>
#include <cmath>

using namespace pd;
using namespace pd::test;

TEST(TensorSpec, RoundTrips) {
  for (const char *text : {"f32", "8x4xbf16", "?x0xi1", "1xui64"})
    EXPECT_EQ(spec(text).str(), text);
  EXPECT_EQ(spec("tensor<2x?xi8>"),
            (TensorSpec{ElementType::I8, {2, dynamicSize}}));
}

TEST(TensorSpec, RejectsMalformedTypes) {
  for (const char *text : {"", "8x4", "8xf33", "-1xf32", "tensor<f32", "*xf32",
                           "99999999999999999999xf32"})
    EXPECT_FAILS(TensorSpec::parse(text), "malformed tensor type") << text;
}

TEST(TensorSpec, LimitsTheSize) {
  EXPECT_EQ(take(spec("2x3xf64").getByteSize()), 48U);
  EXPECT_EQ(take(spec("0x3xf64").getByteSize()), 0U);
  EXPECT_FAILS(spec("?xf32").getByteSize(), "no static size");
  EXPECT_FAILS(TensorSpec::parse("0x4294967296x4294967296xf32"), "exceeds");
  TensorSpec deep{ElementType::F32, std::vector<int64_t>(maxRank + 1, 1)};
  EXPECT_FAILS(deep.getByteSize(), "rank 33");
}

TEST(TensorSpec, Accepts) {
  EXPECT_TRUE(spec("?x2xf32").accepts(spec("5x2xf32")));
  for (const char *other : {"5x3xf32", "5x2xf64", "2xf32"})
    EXPECT_FALSE(spec("?x2xf32").accepts(spec(other)));
}

TEST(SplitRule, FirstPiecesAreLarger) {
  EXPECT_EQ(splitInterval({0, 7}, 3, 0), (Interval{0, 3}));
  EXPECT_EQ(splitInterval({0, 7}, 3, 2), (Interval{5, 2}));
  EXPECT_EQ(splitInterval({0, 1}, 3, 2), (Interval{1, 0}));
  EXPECT_EQ(splitInterval({10, 24}, 3, 1, 6), (Interval{22, 6}));
}

TEST(HostTensor, ExtractsAndInsertsBoxes) {
  using Index = std::array<int64_t, 3>;
  HostTensor whole = host("2x2x3xi32", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  EXPECT_EQ(elementsOf(whole.extract(Index{0, 1, 0}, Index{2, 1, 3})),
            (Ints{3, 4, 5, 9, 10, 11}));
  EXPECT_EQ(elementsOf(whole.extract(Index{2, 0, 0}, Index{0, 2, 3})), Ints{});
  whole.insert(Index{1, 0, 1}, host("1x2x2xi32", {-1, -2, -3, -4}));
  EXPECT_EQ(elementsOf(whole), (Ints{0, 1, 2, 3, 4, 5, 6, -1, -2, 9, -3, -4}));
}

/// Every finite value survives, and every midpoint goes to its even neighbour.
template <typename Half>
static void checkConversions(uint16_t infinity) {
  auto widen = [](uint16_t bits) { return float(std::bit_cast<Half>(bits)); };
  for (uint16_t bits = 0; bits < infinity; ++bits) {
    float value = widen(bits);
    ASSERT_EQ(Half(value).bits, bits);
    ASSERT_EQ(Half(-value).bits, bits | 0x8000);
    if (bits + 1 == infinity)
      break;
    float middle = value + (widen(bits + 1) - value) / 2;
    ASSERT_EQ(Half(middle).bits, bits + bits % 2);
    ASSERT_EQ(Half(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(widen(infinity), INFINITY);
  EXPECT_EQ(Half(3.4e38f).bits, infinity);
  EXPECT_TRUE(std::isnan(float(Half(NAN))));
}

TEST(HalfFloats, F16) {
  EXPECT_EQ(F16(1.5f).bits, 0x3e00);
  EXPECT_EQ(F16(65520.0f).bits, 0x7c00);
  checkConversions<F16>(0x7c00);
}

TEST(HalfFloats, BF16) {
  EXPECT_EQ(BF16(1.5f).bits, 0x3fc0);
  checkConversions<BF16>(0x7f80);
}
