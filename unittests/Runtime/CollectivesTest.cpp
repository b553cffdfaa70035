//===- CollectivesTest.cpp - What exchanges compute -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"
#include "ParallelDevice/Support/HalfFloats.h"
#include "ParallelDevice/Support/SplitRule.h"

#include <cmath>
#include <numeric>

using namespace pd;
using namespace pd::test;

using Values = std::vector<HostTensor>;

/// Runs one collective with `inputs[i]` on device i, and returns the outputs.
static Values exchangeAll(const Harness &harness,
                          const pdev_exchange_t &exchange, const Values &inputs,
                          std::string_view outputType,
                          const pdev_keys_t *keys = nullptr) {
  Values outputs(inputs.size(), {spec(outputType)});
  EXPECT_OK(harness.run([&](const Self &self) {
    return self.exchange(exchange, &inputs[self.index], &outputs[self.index],
                         keys);
  }));
  return outputs;
}

/// Element i is 1000 * device + i.
static HostTensor numbered(int device, std::vector<int64_t> shape) {
  HostTensor tensor = HostTensor::zeros({ElementType::I32, std::move(shape)});
  Ints elements = elementsOf(tensor);
  std::iota(elements.begin(), elements.end(), 1000 * device);
  return host(tensor.type.str(), elements);
}

static Values numberedAll(int count, const std::vector<int64_t> &shape) {
  Values values(count);
  for (int i = 0; i < count; ++i)
    values[i] = numbered(i, shape);
  return values;
}

TEST(Collectives, AllReduceAddsInRankOrder) {
  for (int count : deviceCounts) {
    Harness harness(count);
    // The last size is split among the ranks, unevenly.
    for (int size : {0, 1, 1000, 20'011}) {
      std::string type = std::to_string(size) + "xf32";
      Values inputs;
      std::vector<float> sum(size), elements(size);
      for (int rank = 0; rank < count; ++rank) {
        for (int i = 0; i < size; ++i)
          sum[i] += elements[i] = std::ldexp(1.1f + i, (i + rank * 7) % 20);
        inputs.push_back(host(type, elements));
      }
      for (const std::string &asked : {type, std::string("?xf32")})
        EXPECT_EQ(exchangeAll(harness, harness.over(PDEV_EXCHANGE_ALL_REDUCE),
                              inputs, asked),
                  Values(count, host(type, sum)));
    }
  }
}

/// `expected` is in the order of `pdev_reduction_t`. There are enough elements
/// for both the vector loop and its remainder.
template <typename T, typename Number>
static void checkReductions(const std::string &element,
                            std::array<Number, 3> operands,
                            std::array<Number, 6> expected) {
  std::string type = "331x" + element;
  auto splat = [&](Number value) {
    return host(type, std::vector(331, static_cast<T>(value)));
  };
  Harness harness(3);
  pdev_exchange_t exchange = harness.over(PDEV_EXCHANGE_ALL_REDUCE);
  Values inputs = {splat(operands[0]), splat(operands[1]), splat(operands[2])};
  for (Number value : expected) {
    EXPECT_EQ(exchangeAll(harness, exchange, inputs, type),
              Values(3, splat(value)))
        << element << ", reduction " << exchange.reduction;
    ++exchange.reduction;
  }
}

template <typename T>
static void checkIntegers(const std::string &element) {
  for (const std::string &type : {element, "u" + element})
    checkReductions<T, int>(type, {3, -2, 5}, {6, -30, -2, 5, 3, -2});
}

template <typename T>
static void checkFloats(const std::string &element) {
  checkReductions<T, float>(element, {3, -2.5, 4},
                            {4.5, -30, -2.5, 4, -2.5, 4});
  for (int place = 0; place < 3; ++place) {
    std::array<float, 3> operands = {1, 2, 3};
    operands[place] = NAN;
    checkReductions<T, float>(element, operands,
                              {NAN, NAN, NAN, NAN, NAN, NAN});
  }
}

TEST(Collectives, AllReductionsOfAllTypes) {
  checkReductions<uint8_t, int>("i1", {1, 0, 1}, {1, 0, 0, 1, 0, 1});
  checkIntegers<int8_t>("i8");
  checkIntegers<int16_t>("i16");
  checkIntegers<int32_t>("i32");
  checkIntegers<int64_t>("i64");
  checkFloats<F16>("f16");
  checkFloats<BF16>("bf16");
  checkFloats<float>("f32");
  checkFloats<double>("f64");
}

TEST(Collectives, AllGatherJoinsUnevenInputsInRankOrder) {
  Harness harness(3);
  pdev_exchange_t exchange = harness.over(PDEV_EXCHANGE_ALL_GATHER);
  Ints ranks = {2, 0, 1};
  exchange.groups = ranks.data();
  exchange.concat_dim = 1;
  Values inputs = {numbered(0, {2, 2}), numbered(1, {2, 0}),
                   numbered(2, {2, 1})};
  EXPECT_EQ(exchangeAll(harness, exchange, inputs, "2x?xi32"),
            Values(3, host("2x3xi32", {2000, 0, 1, 2001, 2, 3})));
}

TEST(Collectives, ReduceScatterFollowsTheSplitRule) {
  for (int count : deviceCounts) {
    Harness harness(count);
    Values inputs = numberedAll(count, {2, 7, 3});
    HostTensor sum =
        exchangeAll(harness, harness.over(PDEV_EXCHANGE_ALL_REDUCE), inputs,
                    "2x7x3xi32")[0];
    pdev_exchange_t exchange = harness.over(PDEV_EXCHANGE_REDUCE_SCATTER);
    exchange.split_dim = 1;
    Values outputs = exchangeAll(harness, exchange, inputs, "2x?x3xi32");
    for (int rank = 0; rank < count; ++rank) {
      Interval piece = splitInterval({0, 7}, count, rank);
      EXPECT_EQ(outputs[rank],
                sum.extract(std::array<int64_t, 3>{0, piece.offset, 0},
                            std::array<int64_t, 3>{2, piece.size, 3}));
    }
  }
}

TEST(Collectives, AllToAll) {
  Harness harness(2);
  pdev_exchange_t exchange = harness.over(PDEV_EXCHANGE_ALL_TO_ALL);
  Values inputs = numberedAll(2, {3, 2});
  EXPECT_EQ(exchangeAll(harness, exchange, inputs, "?x2xi32"),
            (Values{host("4x2xi32", {0, 1, 2, 3, 1000, 1001, 1002, 1003}),
                    host("2x2xi32", {4, 5, 1004, 1005})}));
  exchange.concat_dim = 1;
  EXPECT_EQ(exchangeAll(harness, exchange, inputs, "?x?xi32"),
            (Values{host("2x4xi32", {0, 1, 1000, 1001, 2, 3, 1002, 1003}),
                    host("1x4xi32", {4, 5, 1004, 1005})}));
}

TEST(Collectives, PermuteCopiesOrZeroes) {
  Harness harness(3);
  pdev_exchange_t exchange = harness.over(PDEV_EXCHANGE_PERMUTE);
  Ints sources = {2, -1, 0};
  exchange.sources = sources.data();
  Values inputs = {numbered(0, {1}), numbered(1, {2}), numbered(2, {3})};
  EXPECT_EQ(exchangeAll(harness, exchange, inputs, "?xi32"),
            (Values{inputs[2], host("2xi32", {0, 0}), inputs[0]}));
}

TEST(Collectives, BroadcastInBothForms) {
  for (int count : deviceCounts) {
    Harness harness(count);
    Values inputs = numberedAll(count, {2});
    pdev_exchange_t exchange = harness.over(PDEV_EXCHANGE_BROADCAST);
    exchange.peer = count - 1;
    EXPECT_EQ(exchangeAll(harness, exchange, inputs, "2xi32"),
              Values(count, inputs.back()));
    EXPECT_OK(harness.run([&](const Self &self) {
      pdev_keys_t keys{count, 7, 1};
      HostTensor output{spec("?xi32")};
      return self.exchange({PDEV_EXCHANGE_BROADCAST},
                           self.index == count / 2 ? &inputs[0] : nullptr,
                           &output, &keys) ||
             output != inputs[0];
    }));
  }
}

TEST(Collectives, RowsAndColumnsOfAMeshInterleave) {
  Ints rows = {0, 1, 2, 3, 4, 5, 6, 7}, columns = {0, 4, 1, 5, 2, 6, 3, 7};
  pdev_exchange_t overRow{.group_count = 2, .group_size = 4};
  pdev_exchange_t overColumn{.group_count = 4, .group_size = 2};
  overRow.groups = rows.data();
  overColumn.groups = columns.data();
  EXPECT_OK(Harness(8).run([&](const Self &self) {
    for (int step = 0; step < raceRepeats; ++step) {
      HostTensor value = host("i32", {self.index + step});
      if (self.exchange(overRow, &value, &value) ||
          self.exchange(overColumn, &value, &value))
        return 1;
      EXPECT_EQ(elementsOf(value), Ints{28 + 8 * step});
    }
    return 0;
  }));
}

TEST(Collectives, KeyedRanksFollowNamesAndThenIndices) {
  pdx::File file = makeFile(3);
  file.devices[0].name.index = 10;
  file.devices[1].name.index = 2;
  pdev_keys_t keys{3, 1, 1};
  EXPECT_EQ(exchangeAll(Harness(file), {PDEV_EXCHANGE_ALL_GATHER},
                        numberedAll(3, {1}), "3xi32", &keys),
            Values(3, host("3xi32", {1000, 2000, 0})));
}

TEST(Collectives, KeysFormNewGroupsInEachCall) {
  Harness harness(8);
  for (int call = 0; call < raceRepeats; ++call) {
    int size = 1 << call % 4;
    EXPECT_OK(harness.run([&](const Self &self) {
      // Enough fresh keys that the runtime drops the old ones now and then.
      for (int base : {0, 0, 100 * call, 100 * call + 10, 100 * call + 20}) {
        pdev_keys_t keys{size, base + self.index / size, call};
        HostTensor value = host("i32", {self.index / size});
        if (self.exchange({PDEV_EXCHANGE_ALL_REDUCE}, &value, &value, &keys))
          return 1;
        EXPECT_EQ(elementsOf(value), Ints{self.index / size * size});
      }
      return 0;
    }));
  }
}

TEST(Collectives, WithAGroupSizeOfOneEachDeviceIsAlone) {
  pdev_keys_t keys{1, 1, 1};
  Values inputs = numberedAll(2, {2});
  EXPECT_EQ(exchangeAll(Harness(2), {PDEV_EXCHANGE_ALL_REDUCE}, inputs, "2xi32",
                        &keys),
            inputs);
}

TEST(Channels, KeepTheOrderOfEachTagAndNeverBlockTheSender) {
  Harness harness(2);
  auto body = [](const Self &self) {
    pdev_exchange_t send{.kind = PDEV_EXCHANGE_SEND, .peer = 1 - self.index};
    pdev_exchange_t recv{.kind = PDEV_EXCHANGE_RECV, .peer = 1 - self.index};
    for (int i = 0; i < 40; ++i) {
      send.tag = i % 2;
      HostTensor value = numbered(self.index, {i});
      if (self.exchange(send, &value, nullptr))
        return 1;
    }
    for (int tag : {1, 0}) {
      recv.tag = tag;
      for (int i = tag; i < 40; i += 2) {
        HostTensor value{spec("?xi32")};
        if (self.exchange(recv, nullptr, &value))
          return 1;
        EXPECT_EQ(value, numbered(recv.peer, {i}));
      }
    }
    return 0;
  };
  for (int call = 0; call < 3; ++call)
    EXPECT_OK(harness.run(body));
}

TEST(Channels, HandOverLargeValuesAndDropThoseThatNobodyTakes) {
  constexpr int32_t peers[] = {1, 0};
  constexpr int64_t count = 5000;
  Harness harness(2);
  auto body = [&](const Self &self) {
    pdev_exchange_t send{.kind = PDEV_EXCHANGE_SEND, .sources = peers};
    pdev_exchange_t recv{.kind = PDEV_EXCHANGE_RECV, .sources = peers};
    for (int64_t i = 0; i < 3; ++i) {
      HostTensor value = numbered(self.index, {count + i});
      if (self.exchange(send, &value, nullptr))
        return 1;
    }
    // Into the receiver's own memory, and into the runtime's.
    HostTensor first{spec("5000xi32")}, second{spec("?xi32")};
    if (self.exchange(recv, nullptr, &first) ||
        self.exchange(recv, nullptr, &second))
      return 1;
    EXPECT_EQ(first, numbered(1 - self.index, {count}));
    EXPECT_EQ(second, numbered(1 - self.index, {count + 1}));
    return 0;
  };
  for (int call = 0; call < 3; ++call)
    EXPECT_OK(harness.run(body));
}
