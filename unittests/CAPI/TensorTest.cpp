//===- TensorTest.cpp - Packing, shapes and variables ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

using namespace pd;
using namespace pd::test;

using Tensors = TwoDevices;
using Rows = std::vector<Floats>;

TEST_F(Tensors, AreCheckedWhenCreated) {
  EXPECT_INVALID("needs 8 bytes, but got 4",
                 Tensor::create(first, PDEV_F32, {2}, Floats{1}));
  EXPECT_INVALID("", Tensor::create(first, PDEV_F32, {-1}, Floats{}));
  EXPECT_INVALID("", Tensor::create(first, PDEV_F32, {-2, -2}, Floats(4)));
  EXPECT_INVALID("", Tensor::create(first, PDEV_F32, {INT64_MAX, 4}, Floats{}));
  EXPECT_INVALID(
      "at most 32",
      Tensor::create(first, PDEV_F32, std::vector<int64_t>(33, 1), Floats{1}));
  EXPECT_INVALID("no element type 31",
                 Tensor::create(first, pdev_element_type_t(31), {}, Floats{1}));
  EXPECT_INVALID("has 4 bytes, and the buffer has 8",
                 floats(first, {1}).toVector<double>());
}

TEST_F(Tensors, HaveUnknownSizesWhereComponentsDiffer) {
  Tensor wide = Tensor::create(first, PDEV_F32, {1, 3}, Floats{1, 2, 3});
  Tensor ragged = Tensor::pack(
      both, {wide, Tensor::create(first, PDEV_F32, {1, 1}, Floats{4})});
  pdev_shape_t shape = ragged.getShape();
  EXPECT_EQ(std::tuple(shape.rank, shape.dims[0], shape.dims[1]),
            std::tuple(2, 1, -1));
  EXPECT_EQ(ragged.describeType(), "1x3xf32,1x1xf32");
  EXPECT_EQ(ragged.describe(),
            "tensor<*xf32> on CUSTOM:0 = {CPU:0: tensor<1x3xf32> [[1, 2, 3]], "
            "CPU:1: tensor<1x1xf32> [[4]]}");
  EXPECT_EQ(Tensor::pack(both, {wide, floats(first, {1})}).getShape().rank, -1);
}

TEST_F(Tensors, HaveABoundedDescription) {
  Device many = context.addParallelDevice("", std::vector(100, first));
  std::string text = floats(many, Floats(100'000)).describe();
  EXPECT_LT(text.size(), 1000U);
  EXPECT_TRUE(text.ends_with("[0, 0, 0, ..., 0, 0, 0], and 84 more}")) << text;
}

TEST_F(Tensors, MustFitWhatTheyArePackedOnto) {
  Tensor x = floats(first, {1}), parallel = x.broadcast(both);
  EXPECT_INVALID("cannot pack 1 tensor onto CUSTOM:0", Tensor::pack(both, {x}));
  EXPECT_INVALID("different element types",
                 Tensor::pack(both, {x, scalar(first, 1)}));
  EXPECT_INVALID("not a parallel device", Tensor::pack(first, {x}));
  EXPECT_INVALID("not a parallel device", x.unpack());
  EXPECT_INVALID("unpack it first", Tensor::pack(both, {x, parallel}));
  EXPECT_INVALID("unpack it first", parallel.copyTo(first));
  EXPECT_INVALID("unpack it first", parallel.toVector<float>());
}

TEST_F(Tensors, NestAsTheirDevicesDo) {
  Device outer = context.addParallelDevice("", {both, first, both});
  EXPECT_EQ(readLeaves<int32_t>(Tensor::getDeviceIds(outer)),
            (std::vector<Ints>{{0}, {0}, {1}, {2}, {2}}));
  Tensor inner = Tensor::pack(both, {floats(first, {1}), floats(first, {2})});
  Tensor packed =
      Tensor::pack(outer, {inner, floats(second, {3}), floats(second, {4})});
  EXPECT_EQ(readLeaves(packed), (Rows{{1}, {2}, {3}, {4}, {4}}));
  EXPECT_EQ(packed.unpack()[2].getDevice(), both);
  EXPECT_EQ(
      readLeaves(inner.broadcast(context.addParallelDevice("", {both, both}))),
      (Rows{{1}, {2}, {1}, {2}}));
}

TEST_F(Tensors, PackOnACompositeDeviceAndShareVariables) {
  Tensor a = floats(second, {1, 1}).createVariable(),
         b = floats(first, {2, 2}).createVariable();
  Tensor packed = Tensor::pack({}, {a, b});
  EXPECT_TRUE(packed.getDevice().getName().ends_with("/device:COMPOSITE:0"));
  EXPECT_EQ(Tensor::pack({}, {a, b}).getDevice(), packed.getDevice());
  EXPECT_NE(Tensor::pack({}, {b, a}).getDevice(), packed.getDevice());
  Op(context, "AssignAddVariableOp")
      .execute({}, {packed, floats(first, {10, 20})});
  EXPECT_EQ(a.toVector<float>(), (Floats{11, 21}));
  EXPECT_EQ(b.toVector<float>(), (Floats{12, 22}));
  // These have to move, so they give their values.
  EXPECT_FALSE(Tensor::pack(both, {a, b}).isVariable());
}

TEST_F(Tensors, ASecondHandleSeesAssignments) {
  Tensor variable = floats(both, {1, 2}).createVariable();
  pdev_tensor_t *shared = nullptr;
  check(pdev_tensor_share(variable.get(), &shared));
  Tensor twin(shared), copy = variable.copyTo(both);
  variable.unpack()[1].assign(floats(first, {3, 4}));
  EXPECT_EQ(readLeaves(twin), (Rows{{1, 2}, {3, 4}}));
  EXPECT_EQ(readLeaves(copy), (Rows{{1, 2}, {1, 2}}));
  EXPECT_INVALID("cannot assign tensor<1xf32> to a variable of tensor<2xf32>",
                 variable.assign(floats(first, {1})));
  EXPECT_INVALID("only a variable", copy.assign(copy));
}

TEST_F(Tensors, AnArgumentThatIsOnlyReadNeedsNoVariable) {
  Source source{.text = R"(!t = tensor<2xf32>
    func.func @main(%v: !pdev.variable<!t>) -> !t {
      %value = pdev.read_variable %v : !pdev.variable<!t>
      return %value : !t
    })",
                .device = both,
                .flags = {"--replicate"}};
  Executable read = Executable::compile(context, source);
  EXPECT_TRUE(read.getArgument(0).is_variable);
  EXPECT_FALSE(read.getArgument(0).is_written);
  EXPECT_EQ(read.describeLayout(0), "2xf32 on CPU:0, 2xf32 on CPU:1");
  Tensor x = floats(first, {1, 2}), placed = read.placeTensor(0, x);
  EXPECT_FALSE(placed.isVariable());
  EXPECT_EQ(readLeaves(read.execute({placed})[0]),
            (std::vector<Floats>{{1, 2}, {1, 2}}));

  // Its components share their memory, until one of them is assigned.
  Tensor variable = read.placeArgument(0, x);
  variable.unpack()[0].assign(floats(first, {3, 4}));
  EXPECT_EQ(readLeaves(read.execute({variable})[0]),
            (std::vector<Floats>{{3, 4}, {1, 2}}));
}

TEST_F(Tensors, AGlobalVariableIsCutAndAssembled) {
  Source source{.text = R"(!t = tensor<2x3xf32>
    func.func @main(%x: !t, %v: !pdev.variable<!t>) -> !t {
      %old = pdev.read_variable %v : !pdev.variable<!t>
      %new = arith.addf %old, %x : !t
      pdev.assign_variable %v, %new : !pdev.variable<!t>
      return %new : !t
    })",
                .device = both,
                .flags = {"--mesh", "m=2", "--shard", "1=_,m"}};
  Executable add = Executable::compile(context, source);
  EXPECT_TRUE(add.getArgument(1).is_variable && add.getArgument(1).is_global);
  Tensor x = Tensor::create(first, PDEV_F32, {2, 3}, Floats{1, 2, 3, 4, 5, 6});
  EXPECT_INVALID("place it first", add.execute({x, x.createVariable()}));
  Tensor variable = add.placeArgument(1, x);
  Tensor sum = add.execute({add.execute({x, variable})[0], variable})[0];
  EXPECT_TRUE(sum.isGlobal());
  EXPECT_EQ(sum.describeType(), "2x3xf32");
  EXPECT_EQ(readLeaves(sum), (Rows{{4, 8, 16, 20}, {12, 24}}));
  EXPECT_INVALID("shares its storage", add.execute({variable, variable}));
  variable.assign(x);
  source.verify(context, {x, variable});
  EXPECT_EQ(variable.toVector<float>(), x.toVector<float>());
}
