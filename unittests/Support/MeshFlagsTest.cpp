//===- MeshFlagsTest.cpp - Meshes, layouts and sizes ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/MeshFlags.h"
#include "TestSupport.h"

using namespace pd;
using namespace pd::test;

using Names = std::vector<std::string>;

TEST(MeshFlags, Shapes) {
  MeshShape shape = take(MeshShape::parse("data=2, model = 3"));
  EXPECT_EQ(shape.names, (Names{"data", "model"}));
  EXPECT_EQ(shape.getDeviceCount(), 6);
  for (const char *text :
       {"", "x", "x=0", "x=-1", "x=2,", "=2", "_=2", "a+b=2", "x=2y"})
    EXPECT_FAILS(MeshShape::parse(text), "positive sizes") << text;
  EXPECT_FAILS(MeshShape::parse("x=2,x=2"), "two axes named");
  EXPECT_FAILS(MeshShape::parse("x=64,y=4611686018427387904"), "more than");
}

TEST(MeshFlags, Layouts) {
  ArgumentLayout layout = take(ArgumentLayout::parse("3=x + y, _"));
  EXPECT_EQ(layout.argument, 3u);
  EXPECT_EQ(layout.dims, (std::vector<Names>{{"x", "y"}, {}}));
  EXPECT_TRUE(take(ArgumentLayout::parse("0=")).dims.empty());
  for (const char *text : {"", "0", "x=x", "-1=x", "0=x,", "0=x+", "0=x+_"})
    EXPECT_FAILS(ArgumentLayout::parse(text), "--shard needs") << text;
}

TEST(MeshFlags, Bytes) {
  EXPECT_EQ(take(parseBytes("--size", "1000")), 1000);
  EXPECT_EQ(take(parseBytes("--size", "512M")), 512 << 20);
  EXPECT_EQ(take(parseBytes("--size", "2GiB")), int64_t{2} << 30);
  for (const char *text : {"", "0", "-1", "1.5G", "M", "1X", "9999999999T"})
    EXPECT_FAILS(parseBytes("--size", text), "--size needs a positive size")
        << text;
}
