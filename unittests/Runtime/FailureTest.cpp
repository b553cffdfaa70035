//===- FailureTest.cpp - Calls fail, and never hang -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <random>
#include <thread>

using namespace pd;
using namespace pd::test;
using namespace std::chrono_literals;

static int32_t allReduce(const Harness &harness, const Self &self,
                         std::string_view type = "i32") {
  HostTensor value = HostTensor::zeros(spec(type));
  pdev_exchange_t exchange = harness.over(PDEV_EXCHANGE_ALL_REDUCE);
  exchange.location = "f:1:1";
  return self.exchange(exchange, &value, &value);
}

static int32_t receive(const Self &self, int peer,
                       std::string_view type = "i32") {
  HostTensor value{spec(type)};
  return self.exchange(
      {.kind = PDEV_EXCHANGE_RECV, .peer = peer, .location = "f:2:2"}, nullptr,
      &value);
}

static int32_t send(const Self &self, int peer) {
  HostTensor value = host("i32", {-1});
  return self.exchange(
      {.kind = PDEV_EXCHANGE_SEND, .peer = peer, .location = "f:3:3"}, &value,
      nullptr);
}

static int32_t pollForever(const Self &self) {
  while (!self.isCancelled())
    std::this_thread::yield();
  return 1;
}

TEST(Failure, AFailedCheckHasItsValuesAndLocation) {
  Status status = Harness(1).run([](const Self &self) {
    std::array<int64_t, 2> values = {-5, 3};
    self.call->services->fail(self.call, "index {} is not below {}{}", "f:4:5",
                              values.data(), values.size());
    return 1;
  });
  ASSERT_EQ(messageOf(status), "index -5 is not below 3{}");
  EXPECT_EQ(status.error().location, "f:4:5");
  EXPECT_EQ(status.error().code, ErrorCode::FailedCheck);
}

TEST(Failure, TheRealErrorWinsOverEveryKindOfWaiter) {
  for (int count : {2, 3, 8}) {
    Harness harness(count);
    for (int round = 0; round < raceRepeats; ++round) {
      int culprit = round % count;
      Status status = harness.run([&](const Self &self) {
        if (send(self, (self.index + 1) % count))
          return 1;
        if (self.index == culprit)
          return self.fail("boom");
        HostTensor value = host("i32", {0});
        pdev_keys_t keys{count, 1, 1};
        switch ((self.index + round / count) % 4) {
        case 0:
          return allReduce(harness, self);
        case 1:
          return receive(self, self.index);
        case 2:
          return self.exchange({}, &value, &value, &keys);
        default:
          return pollForever(self);
        }
      });
      ASSERT_EQ(messageOf(status),
                "boom (on CPU:" + std::to_string(culprit) + ")");
      harness.expectHealthy();
    }
  }
}

// Under a sanitizer, this shows that no peer touches a buffer too late.
TEST(Failure, CancellationAtAnyMomentOfACollective) {
  for (int count : {2, 3, 8}) {
    Harness harness(count);
    for (int round = 0; round < raceRepeats; ++round) {
      Status status = harness.run(
          [&](const Self &self) {
            while (!allReduce(harness, self, round % 2 ? "8xf32" : "20000xf32"))
              ;
            return 1;
          },
          {round * 20us});
      ASSERT_TRUE(failsWith(status, "exceeded its deadline"));
      harness.expectHealthy();
    }
  }
}

TEST(Failure, ADeadlineStopsALoopAndSparesLaterCalls) {
  Harness harness(2);
  auto succeed = [](const Self &) { return 0; };
  EXPECT_OK(harness.run(succeed, {std::chrono::nanoseconds::max()}));
  Status status = harness.run(pollForever, {2ms});
  ASSERT_EQ(messageOf(status), "the call exceeded its deadline of 0.002 s");
  EXPECT_EQ(status.error().code, ErrorCode::DeadlineExceeded);
  EXPECT_OK(harness.run(succeed, {1h}));
  harness.expectHealthy();
}

TEST(Failure, APeerReturnsWithoutJoining) {
  for (int count : {2, 3, 8}) {
    Harness harness(count);
    for (int round = 0; round < raceRepeats; ++round) {
      Status status = harness.run([&](const Self &self) {
        if (self.index != 1)
          return allReduce(harness, self);
        std::this_thread::sleep_for(round * 5us);
        return 0;
      });
      EXPECT_FAILS(status, " waits in all_reduce over [CPU:0");
      EXPECT_FAILS(status, "] at f:1:1; CPU:1 has returned");
      harness.expectHealthy();
    }
  }
}

TEST(Failure, ADeadlockSaysWhoWaitsWhere) {
  Harness harness(2);
  EXPECT_EQ(messageOf(harness.run([&](const Self &self) {
              return self.index ? receive(self, 0) : allReduce(harness, self);
            })),
            "deadlock: CPU:0 waits in all_reduce over [CPU:0, CPU:1] at f:1:1; "
            "CPU:1 waits in a recv from CPU:0 on channel 0 at f:2:2");
  EXPECT_FAILS(
      Harness(1).run([](const Self &self) { return receive(self, 0); }),
      "deadlock");
}

TEST(Failure, StuckDevicesDoNotWaitForOneThatRuns) {
  Harness harness(3);
  for (bool returns : {false, true}) {
    Status status = harness.run([&](const Self &self) {
      while (self.index == 2 && !self.isCancelled())
        std::this_thread::yield();
      return self.index == 2 || (self.index == 1 && returns)
                 ? 0
                 : receive(self, 1 - self.index);
    });
    EXPECT_FAILS(status, "deadlock: CPU:0 waits in a recv from CPU:1");
    EXPECT_FAILS(status, returns ? "CPU:1 has returned"
                                 : "CPU:1 waits in a recv from CPU:0");
    harness.expectHealthy();
  }
}

TEST(Failure, SlowDevicesAreNoDeadlock) {
  for (int count : {2, 3, 8}) {
    Harness harness(count);
    for (int round = 0; round < raceRepeats; ++round)
      ASSERT_OK(harness.run([&](const Self &self) {
        std::minstd_rand random(round * count + self.index + 1);
        std::this_thread::sleep_for(random() % 300 * 1us);
        // Each device returns right after it has ended another's wait.
        return allReduce(harness, self) ||
               (self.index > 0 && receive(self, self.index - 1)) ||
               (self.index + 1 < count && send(self, self.index + 1));
      }));
  }
}

TEST(Failure, AnUnreceivedMessageDoesNotReachTheNextCall) {
  Harness harness(2);
  EXPECT_OK(
      harness.run([](const Self &self) { return send(self, 1 - self.index); }));
  harness.expectHealthy();
}

TEST(Failure, ARecvOfTheWrongTypeNamesTheSend) {
  EXPECT_EQ(messageOf(Harness(2).run([](const Self &self) {
              return self.index ? receive(self, 0, "?xi32") : send(self, 1);
            })),
            "recv expects tensor<?xi32>, but CPU:0 sent tensor<i32> at f:3:3 "
            "(on CPU:1)");
}

TEST(Failure, AKeyedGroupTakesNoMoreThanItsSize) {
  EXPECT_FAILS(Harness(3).run([](const Self &self) {
    HostTensor value = host("i32", {0});
    pdev_keys_t keys{2, 5, 1};
    return self.exchange({}, &value, &value, &keys);
  }),
               "the group with key 5 has size 2, and is full with [");
}

namespace {
/// Two devices that run the same keyed collective, until a test changes one.
struct Mismatch : testing::Test {
  struct Side {
    pdev_exchange_t exchange;
    std::optional<pdev_keys_t> keys = pdev_keys_t{2, 1, 1};
    std::optional<HostTensor> input = host("2xi32", {1, 2});
    HostTensor output = *input;
  };

  void SetUp() override {
    a = {{.location = "a:1:1"}};
    b = {{.location = "b:2:2"}};
  }

  void expect(std::string_view message) {
    for (int round = 0; round < 10; ++round) {
      EXPECT_FAILS(harness.run([&](const Self &self) {
        Side side = self.index ? b : a;
        return self.exchange(side.exchange, side.input ? &*side.input : nullptr,
                             &side.output, side.keys ? &*side.keys : nullptr);
      }),
                   message);
      harness.expectHealthy();
    }
    SetUp();
  }

  Harness harness{2};
  Side a, b;
};
} // namespace

TEST_F(Mismatch, NamesBothSides) {
  b.exchange.kind = PDEV_EXCHANGE_ALL_GATHER;
  expect("collectives differ in kind: CPU:0 has all_reduce at a:1:1, and "
         "CPU:1 has all_gather at b:2:2");
  b.exchange.reduction = PDEV_REDUCTION_MAX;
  expect("reduction: CPU:0 has sum at a:1:1, and CPU:1 has max at b:2:2");
  b.exchange.tag = 4;
  expect("tag: CPU:0 has 0 at a:1:1, and CPU:1 has 4 at b:2:2");
  b.keys->instance_key = 9;
  expect("instance key: CPU:0 has 1 at a:1:1, and CPU:1 has 9 at b:2:2");
  b.keys->group_size = 1;
  expect("group size: CPU:0 has 2 at a:1:1, and CPU:1 has 1 at b:2:2");
  b.keys->group_key = 2;
  expect("CPU:1 waits for 2 devices to use group key 2 in all_reduce at b:2:2");
  b.input = b.output = host<float>("2xf32", {1, 2});
  expect("element type: CPU:0 has tensor<2xi32> at a:1:1, and CPU:1 has "
         "tensor<2xf32> at b:2:2");
  b.input = b.output = host("1xi32", {1});
  expect("shape: CPU:0 has tensor<2xi32> at a:1:1, and CPU:1 has "
         "tensor<1xi32> at b:2:2");
}

TEST_F(Mismatch, OfListedGroups) {
  Ints reversed = {1, 0};
  a.exchange = b.exchange = harness.over(PDEV_EXCHANGE_ALL_REDUCE);
  a.keys = b.keys = std::nullopt;
  b.exchange.groups = reversed.data();
  expect("differ in the order of ranks");
  b.exchange = harness.over(PDEV_EXCHANGE_ALL_REDUCE);
  b.keys.reset();
  expect("group key 1 in all_reduce at a:1:1; CPU:1 waits in all_reduce over");
}

TEST_F(Mismatch, OfBroadcasts) {
  auto broadcast = [&] {
    a.exchange.kind = b.exchange.kind = PDEV_EXCHANGE_BROADCAST;
  };
  broadcast();
  expect("two senders: CPU:0 at a:1:1, and CPU:1 at b:2:2");
  broadcast();
  a.input = b.input = std::nullopt;
  expect("no sender; its receivers include CPU:0 at a:1:1, and CPU:1 at b:2:2");
  broadcast();
  b.input.reset();
  b.output.type = spec("3xi32");
  expect("expects tensor<3xi32>, but gets tensor<2xi32> from CPU:0 at a:1:1");
}

TEST_F(Mismatch, WithTheCallOrTheDescription) {
  b.keys->group_size = 0;
  expect("group size 0, which must be at least 1 (on CPU:1)");
  b.keys->group_size = 3;
  expect("group size 3, but the call has only 2 devices");
  b.output.type = spec("?x1xi32");
  expect("all_reduce expects tensor<?x1xi32>, but gets tensor<2xi32>");
  b.exchange.kind = PDEV_EXCHANGE_ALL_GATHER;
  b.exchange.concat_dim = 1;
  expect("invalid all_gather: its input lacks the dimension to join");
  b.exchange = {.kind = PDEV_EXCHANGE_SEND, .peer = 2};
  expect("invalid send: its peer is not a device");
}
