//===- NpyTest.cpp - NumPy's array files ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Npy.h"
#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Strings.h"
#include "TestSupport.h"

using namespace pd;
using namespace pd::test;
using namespace std::string_literals;

static std::string npy(std::string_view descr, std::string_view shape,
                       std::string_view data, bool fortran = false,
                       char version = 1) {
  std::string header = strCat("{'descr': ", descr,
                              ", 'fortran_order': ", fortran ? "True" : "False",
                              ", 'shape': ", shape, ", }\n");
  return strCat("\x93NUMPY", version, '\0', static_cast<char>(header.size()),
                std::string(version == 1 ? 1 : 3, '\0'), header, data);
}

TEST(Npy, WritesWhatNumPyDoes) {
  std::string bytes = encodeNpy(host("1xi32", {7}));
  EXPECT_EQ(bytes, "\x93NUMPY\1\0\x76\0{'descr': '<i4', 'fortran_order': "
                   "False, 'shape': (1,), }"s +
                       std::string(60, ' ') + "\n\7\0\0\0"s);
}

TEST(Npy, RoundTripsAllTypesAndShapes) {
  for (int type = 0; type < elementTypeCount; ++type) {
    for (const std::vector<int64_t> &shape :
         {std::vector<int64_t>{}, {0}, {3}, {2, 0, 3}, {2, 3}}) {
      HostTensor tensor =
          HostTensor::zeros({static_cast<ElementType>(type), shape});
      for (size_t i = 0; i < tensor.bytes.size(); i += 3)
        tensor.bytes[i] = 1;
      EXPECT_EQ(take(decodeNpy(encodeNpy(tensor))), tensor);
    }
  }
}

TEST(Npy, ReadsOtherLayouts) {
  for (char version : {1, 2, 3})
    EXPECT_EQ(
        take(decodeNpy(npy("'>i2'", "(2L,)", "\1\2\3\4", false, version))),
        host<int16_t>("2xi16", {0x102, 0x304}));
  EXPECT_EQ(
      take(decodeNpy(npy("'|u1'", "(2, 3, 2)", "agciekbhdjfl", true))).bytes,
      "abcdefghijkl");
  EXPECT_EQ(take(decodeNpy(npy("'|b1'", "(3,)", "\0\2\xff"s))).bytes,
            "\0\1\1"s);
  EXPECT_EQ(take(decodeNpy(npy("'|V2'", "()", "ab"))).type, spec("bf16"));
}

TEST(Npy, NamesTheCause) {
  EXPECT_FAILS(decodeNpy(npy("'|O'", "()", "")), "pickled");
  EXPECT_FAILS(decodeNpy(npy("[('a', '<i4')]", "()", "")), "structured");
  EXPECT_FAILS(decodeNpy(npy("'<c32'", "()", "")), "'<c32' is not supported");
  EXPECT_FAILS(decodeNpy(npy("'<f4'", "(2,)", "abcd")), "needs 8 bytes");
  EXPECT_FAILS(decodeNpy(npy("'<f4'", "(-2,)", "")), "malformed");
  EXPECT_FAILS(decodeNpy(npy("'<f4'", "(9999999999, 9999999999)", "")),
               "exceeds");
  EXPECT_FAILS(decodeNpy(npy("'<f4'", "()", "", false, 4)), "version 4");
  EXPECT_FAILS(decodeNpy("\x80\4"), "pickle");
  EXPECT_FAILS(decodeNpy("1,2,3"), "not a .npy file");
}

TEST(Npy, SurvivesDamage) {
  std::string good = npy("'<i2'", "(2, 1)", "abcd");
  for (size_t i = 0; i < good.size(); ++i) {
    EXPECT_FALSE(decodeNpy(good.substr(0, i)));
    for (char c : "\xff'\"(),:{}9 ") {
      std::string bad = good;
      bad[i] = c;
      if (Result<HostTensor> tensor = decodeNpy(bad)) {
        EXPECT_EQ(take(tensor->type.getByteSize()), tensor->bytes.size());
      }
    }
  }
}
