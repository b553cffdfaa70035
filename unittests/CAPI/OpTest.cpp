//===- OpTest.cpp - Single ops --------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

using namespace pd;
using namespace pd::test;

using Ops = TwoDevices;
using Rows = std::vector<Floats>;

TEST_F(Ops, TakeAttributesOfEveryKind) {
  Tensor x =
      Tensor::create(first, PDEV_F32, {1, 2, 2, 1}, Floats{1, -2, 3, -4});
  EXPECT_EQ(Op(context, "LeakyRelu")
                .setFloat("alpha", 0.5)
                .execute({}, {x})[0]
                .toVector<float>(),
            (Floats{1, -1, 3, -2}));
  EXPECT_EQ(Op(context, "MaxPool")
                .setInts("ksize", {1, 2, 1, 1})
                .setInts("strides", {1, 1, 1, 1})
                .setString("padding", "VALID")
                .execute(second, {x})[0]
                .describe(),
            "tensor<1x1x2x1xf32> on CPU:1 = [[[[3], [-2]]]]");
  EXPECT_EQ(Op(context, "Cast")
                .setType("DstT", PDEV_I32)
                .setBool("Truncate", false)
                .execute({}, {x})[0]
                .toVector<int32_t>(),
            (Ints{1, -2, 3, -4}));
  EXPECT_EQ(Op(context, "Bucketize")
                .setFloats("boundaries", {-3, 2})
                .execute({}, {x})[0]
                .toVector<int32_t>(),
            (Ints{1, 1, 2, 0}));
  EXPECT_INVALID("", Op(context, "EnsureShape")
                         .setShape("shape", {1, -1, 3, 1})
                         .execute({}, {x}));
}

TEST_F(Ops, GetTheValuesThatTheCompilerNeeds) {
  Tensor x = Tensor::create(first, PDEV_F32, {2, 2}, Floats{1, 2, 3, 4});
  Op sum(context, "Sum");
  EXPECT_EQ(sum.execute({}, {x, scalar(first, 0)})[0].toVector<float>(),
            (Floats{4, 6}));
  EXPECT_EQ(sum.execute({}, {x, scalar(first, 1)})[0].toVector<float>(),
            (Floats{3, 7}));
  EXPECT_EQ(readLeaves(sum.execute({}, {x, Tensor::getDeviceIds(both)})[0]),
            (Rows{{4, 6}, {3, 7}}));
  std::vector<Tensor> halves = Op(context, "Split")
                                   .setInt("num_split", 2)
                                   .execute(both, {scalar(first, 1), x});
  ASSERT_EQ(halves.size(), 2U);
  EXPECT_EQ(readLeaves(halves[1]), (Rows{{2, 4}, {2, 4}}));
}

TEST_F(Ops, ReduceAcrossAParallelDevice) {
  Op reduce(context, "CollectiveReduce");
  reduce.setInt("group_size", 2)
      .setInt("group_key", 1)
      .setInt("instance_key", 1);
  reduce.setString("merge_op", "Add").setString("final_op", "Id");
  auto run = [&](const Floats &last) {
    return reduce.execute(
        both,
        {Tensor::pack(both, {floats(first, {1}), floats(second, last)})})[0];
  };
  EXPECT_ANY_THROW(run({2, 3}));
  EXPECT_EQ(readLeaves(run({2})), (Rows{{3}, {3}}));
}

TEST_F(Ops, ASeededRandomOpGoesOn) {
  Op random(context, "RandomUniform");
  random.setType("dtype", PDEV_F32).setInt("seed", 1).setInt("seed2", 2);
  Tensor shape = Tensor::create(first, PDEV_I32, {1}, Ints{4});
  Floats once = random.execute({}, {shape})[0].toVector<float>();
  EXPECT_EQ(once.size(), 4U);
  EXPECT_NE(random.execute({}, {shape})[0].toVector<float>(), once);
}

TEST_F(Ops, SayWhatIsWrong) {
  Tensor x = floats(first, {1, 2});
  EXPECT_INVALID("malformed op name", Op(context, "Neg\"() : () -> ()"));
  EXPECT_INVALID("malformed attribute name",
                 Op(context, "Neg").setInt("a = 1, b", 1));
  EXPECT_INVALID("unsupported ops: tf.Nothing",
                 Op(context, "Nothing").execute({}, {x}));
  EXPECT_INVALID("cannot have 1 operands",
                 Op(context, "AddV2").execute({}, {x}));
  EXPECT_INVALID(
      "cannot broadcast",
      Op(context, "AddV2").execute({}, {x, floats(first, {1, 2, 3})}));
  EXPECT_INVALID("unsupported attribute",
                 Op(context, "Neg").setString("x", "\"}\n").execute({}, {x}));
  EXPECT_INVALID("unpack it",
                 Op(context, "Neg").execute(first, {x.broadcast(both)}));
}
