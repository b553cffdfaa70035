//===- DLPackTest.cpp - Exchanging tensors --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CAPI/DLPackVersioned.h"
#include "Support.h"

#include <numeric>
#include <optional>

using namespace pd;
using namespace pd::test;

namespace {
struct DLPack : TwoDevices {
  DLPack() { std::iota(memory.begin(), memory.end(), 0); }

  /// A view of `memory` from its element `start`.
  template <typename Managed = DLManagedTensorVersioned>
  Managed *lend(std::vector<int64_t> sizes, std::vector<int64_t> steps,
                size_t start = 0) {
    shape = std::move(sizes);
    strides = std::move(steps);
    auto *managed =
        new Managed{.dl_tensor = {memory.data(),
                                  {kDLCPU, 0},
                                  int(shape.size()),
                                  {kDLInt, 32, 1},
                                  shape.data(),
                                  strides.empty() ? nullptr : strides.data(),
                                  start * sizeof(int32_t)}};
    if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>)
      managed->version = {1, 99};
    managed->manager_ctx = &deletions;
    managed->deleter = [](Managed *self) {
      ++*static_cast<int *>(self->manager_ctx);
      delete self;
    };
    deletions = 0;
    return managed;
  }

  void expectImport(DLManagedTensorVersioned *managed, const Ints &values,
                    bool isShared) {
    std::optional tensor = Tensor::fromDLPack(first, managed);
    EXPECT_EQ(tensor->toVector<int32_t>(), values);
    EXPECT_EQ(deletions, !isShared);
    tensor.reset();
    EXPECT_EQ(deletions, 1);
  }

  Ints memory = Ints(24);
  std::vector<int64_t> shape, strides;
  int deletions = 0;
};
} // namespace

TEST_F(DLPack, SharesWhatIsDense) {
  expectImport(lend({2, 2}, {}), {0, 1, 2, 3}, true);
  expectImport(lend({2, 2}, {2, 1}, 5), {5, 6, 7, 8}, true);
  expectImport(lend({1, 3, 1}, {0, 1, -7}, 1), {1, 2, 3}, true);
  expectImport(lend({}, {}, 9), {9}, true);
}

TEST_F(DLPack, CopiesWhatIsNot) {
  expectImport(lend({2, 3}, {1, 2}), {0, 2, 4, 1, 3, 5}, false);
  expectImport(lend({2, 2}, {-6, -1}, 7), {7, 6, 1, 0}, false);
  expectImport(lend({2, 2}, {0, 1}, 3), {3, 4, 3, 4}, false);
  DLManagedTensorVersioned *empty = lend({3, 0}, {5, -1});
  empty->dl_tensor.data = nullptr;
  expectImport(empty, {}, false);
  DLManagedTensorVersioned *unaligned = lend({1}, {});
  unaligned->dl_tensor.byte_offset = 3;
  expectImport(unaligned, {256}, false);
}

TEST_F(DLPack, DeletesWhatItRefuses) {
  using Managed = DLManagedTensorVersioned;
  auto expectRefused = [&](pdev_code_t code, const char *part,
                           void (*spoil)(Managed &)) {
    Managed *managed = lend({2}, {});
    spoil(*managed);
    EXPECT_ERROR(code, part, Tensor::fromDLPack(first, managed));
    EXPECT_EQ(deletions, 1);
  };
  expectRefused(PDEV_UNSUPPORTED, "DLPack 2",
                [](Managed &m) { m.version.major = 2; });
  expectRefused(PDEV_UNSUPPORTED, "code 5",
                [](Managed &m) { m.dl_tensor.dtype = {5, 32, 1}; });
  expectRefused(PDEV_UNSUPPORTED, "4 lanes",
                [](Managed &m) { m.dl_tensor.dtype.lanes = 4; });
  expectRefused(PDEV_UNSUPPORTED, "device type 8",
                [](Managed &m) { m.dl_tensor.device.device_type = kDLMetal; });
  expectRefused(PDEV_INVALID_ARGUMENT, "rank",
                [](Managed &m) { m.dl_tensor.ndim = -1; });
  expectRefused(PDEV_INVALID_ARGUMENT, "",
                [](Managed &m) { m.dl_tensor.shape[0] = -3; });
  expectRefused(PDEV_INVALID_ARGUMENT, "NULL",
                [](Managed &m) { m.dl_tensor.data = nullptr; });
  EXPECT_INVALID("NULL", Tensor::fromDLPack({}, lend({2}, {})));
  EXPECT_EQ(deletions, 1);
}

TEST_F(DLPack, AnExportKeepsTheSameMemoryAlive) {
  DLManagedTensor *exported =
      Tensor::fromDLPack(both, lend<DLManagedTensor>({2, 3}, {}, 2))
          .unpack()[1]
          .toDLPack();
  EXPECT_EQ(deletions, 0);
  EXPECT_EQ(exported->dl_tensor.data, &memory[2]);
  EXPECT_EQ(
      std::pair(exported->dl_tensor.shape[1], exported->dl_tensor.strides[0]),
      std::pair(3L, 3L));
  exported->deleter(exported);
  EXPECT_EQ(deletions, 1);
}

TEST_F(DLPack, ExportsAreReadOnlyOrCopies) {
  Tensor variable = floats(first, {1}).createVariable();
  for (bool copy : {false, true}) {
    variable.assign(floats(first, {1}));
    DLManagedTensorVersioned *exported = variable.toDLPackVersioned(copy);
    variable.assign(floats(first, {2}));
    EXPECT_EQ(exported->version.major, 1U);
    EXPECT_EQ(exported->flags, copy ? 2U : 1U);
    EXPECT_EQ(Tensor::fromDLPack(first, exported).toVector<float>(), Floats{1});
  }
  EXPECT_INVALID("unpack it first", floats(both, {1}).toDLPack());
}
