//===- DeviceNameTest.cpp - Device names ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TestSupport.h"

using namespace pd;
using namespace pd::test;

TEST(DeviceName, SpellingsHaveOneCanonicalForm) {
  for (auto [text, canonical] : {
           std::pair{"", ""},
           {"/", ""},
           {"CPU:1", "/device:CPU:1"},
           {"/cpu:1", "/device:CPU:1"},
           {"gpu", "/device:GPU:*"},
           {"SimGpu:2", "/device:SIMGPU:2"},
           {"/physical_device:GPU:0", "/device:GPU:0"},
           {"/device:tpu_replicated_core:0", "/device:TPU_REPLICATED_CORE:0"},
           {"/device:*:3", "/device:*:3"},
           {"/job:*/replica:*/task:*/device:*:*", ""},
           {"/task:2/job:Worker/cpu:*", "/job:Worker/task:2/device:CPU:*"},
           {"/job:w/replica:1/task:2/device:CPU:3",
            "/job:w/replica:1/task:2/device:CPU:3"},
       }) {
    EXPECT_EQ(name(text).str(), canonical);
    EXPECT_EQ(name(canonical), name(text));
  }
}

TEST(DeviceName, RejectsMalformedNames) {
  for (const char *text : {"banana", "CPU:", "CPU:-1", "CPU:-0", "CPU:1x",
                           "CPU:0:1", "/job:", "/job:1", "/task:a", "//",
                           "/device:", "CPU:99999999999", "CPU: 0"})
    EXPECT_FAILS(DeviceName::parse(text), "malformed device name") << text;
  EXPECT_FAILS(DeviceName::parse("/cpu:0/device:GPU:0"), "the device twice");
}

TEST(DeviceName, CompletesAndShortens) {
  DeviceName device = name("cpu:1").completed();
  EXPECT_TRUE(device.isComplete());
  EXPECT_FALSE(name("cpu:1").isComplete());
  EXPECT_EQ(device.str(), "/job:localhost/replica:0/task:0/device:CPU:1");
  EXPECT_EQ(device.shortStr(), "CPU:1");
  EXPECT_EQ(name("/task:1/cpu:0").shortStr(), "/task:1/device:CPU:0");
}

TEST(DeviceName, MatchesAndMerges) {
  EXPECT_TRUE(name("/cpu:*").matches(name("/job:a/cpu:1")));
  EXPECT_FALSE(name("/job:a/cpu:1").matches(name("/cpu:1")));
  EXPECT_EQ(take(name("/job:a/cpu:*").merge(name("/task:1/device:*:2"))),
            name("/job:a/task:1/cpu:2"));
  EXPECT_FAILS(name("cpu:0").merge(name("gpu:0")), "differ in their type");
}

TEST(DeviceName, OrdersByNumber) { EXPECT_LT(name("CPU:2"), name("CPU:10")); }

TEST(DeviceName, OnlyBuiltInTypesExist) {
  EXPECT_OK(checkDeviceExists(name("CPU:4095").completed()));
  EXPECT_FAILS(checkDeviceExists(name("TPU:0").completed()),
               "unknown device 'TPU:0'; the devices are CPU:0 to CPU:4095");
  EXPECT_FALSE(checkDeviceExists(name("CPU:4096").completed()));
  EXPECT_OK(checkDeviceExists(name("/job:worker").completed()));
  EXPECT_FALSE(checkDeviceExists(name("/job:worker/replica:1").completed()));
  EXPECT_FALSE(checkDeviceExists(name("/job:localhost/task:1").completed()));
  EXPECT_FALSE(checkDeviceExists(name("CPU:0")));
}
