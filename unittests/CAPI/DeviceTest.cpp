//===- DeviceTest.cpp - Contexts, devices and plugins ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <mutex>
#include <optional>

using namespace pd;
using namespace pd::test;

static const std::string local = "/job:localhost/replica:0/task:0/device:";

TEST(Context, ListsItsDevices) {
  Context context({.cpu_device_count = 3});
  Device cpu = context.findDevice("/cpu:2");
  context.addParallelDevice(local + "CUSTOM:0", {cpu, cpu});
  EXPECT_EQ(context.addParallelDevice("", {cpu}).getName(), local + "CUSTOM:1");
  std::string names;
  for (Device device : context.listDevices())
    names += device.getName().substr(local.size()) + ' ';
  EXPECT_EQ(names, "CPU:0 CPU:1 CPU:2 CUSTOM:0 CUSTOM:1 ");
  EXPECT_ERROR(PDEV_NOT_FOUND, "CPU:0 to CPU:2", context.findDevice("CPU:3"));
  EXPECT_TRUE(context.isCustomDevice("custom:0"));
  for (const char *name : {"CPU:0", "CUSTOM:2", "not a name"})
    EXPECT_FALSE(context.isCustomDevice(name));
}

TEST(Context, ReadsOptionsOfOtherReleases) {
  struct {
    pdev_context_options_t known;
    size_t later;
  } options = {{sizeof(options), 1}, 0};
  pdev_context_t *context = nullptr;
  for (size_t size : {2 * sizeof(size_t), sizeof(options)}) {
    options.known.size = size;
    check(pdev_context_create(&options.known, &context));
    pdev_context_release(context);
  }
  options.later = 1;
  EXPECT_ERROR(PDEV_UNSUPPORTED, "version 2",
               check(pdev_context_create(&options.known, &context)));
  EXPECT_EQ(context, nullptr);
  options.known.size = 0;
  EXPECT_INVALID("options.size",
                 check(pdev_context_create(&options.known, &context)));
  EXPECT_EQ(pdev_get_api_version(), PDEV_API_VERSION);
}

TEST(Context, RefusesNullAndTheObjectsOfAnother) {
  Context context, other;
  Device cpu = context.findDevice("CPU:0"), foreign = other.findDevice("CPU:0");
  pdev_tensor_t *tensor = nullptr;
  EXPECT_INVALID("is NULL", check(pdev_context_create(nullptr, nullptr)));
  EXPECT_INVALID("is NULL", check(pdev_tensor_share(nullptr, &tensor)));
  EXPECT_INVALID("is NULL", check(pdev_pack(cpu.get(), nullptr, 2, &tensor)));
  EXPECT_INVALID("is NULL", floats({}, {1}));
  EXPECT_INVALID("another context", context.addParallelDevice("", {foreign}));
  EXPECT_INVALID("another context", floats(foreign, {1}).copyTo(cpu));
  EXPECT_INVALID("another context",
                 Op(context, "Neg").execute({}, {floats(foreign, {1})}));
  EXPECT_INVALID(
      "another context",
      replicate(context, cpu, divideProgram).execute({scalar(foreign, 1)}));
}

TEST(CustomDevice, IsDestroyedWhenRefused) {
  TestDevice state;
  Context context;
  pdev_device_table_t table = TestDevice::getTable();
  context.addDevice("TEST:0", table, &state);
  int refusals = 0;
  for (auto [name, part] : {std::pair("test:0", "already exists"),
                            {"CPU:7", "already exists"},
                            {"GPU:0", "built in"},
                            {"TEST", "malformed"},
                            {"/device:TEST:*", "needs a type and an index"},
                            {"", "malformed"}}) {
    EXPECT_INVALID(part, context.addDevice(name, table, &state));
    EXPECT_EQ(state.destroyed, ++refusals);
  }
  EXPECT_INVALID("is NULL", check(pdev_context_add_device(
                                nullptr, "A:0", &table, &state, nullptr)));
  EXPECT_EQ(state.destroyed, refusals + 1);
}

TEST(CustomDevice, OutlivesItsContextWhileATensorDoes) {
  TestDevice state;
  std::optional<Tensor> tensor;
  {
    Context context;
    tensor = floats(context.addDevice("TEST:0", TestDevice::getTable(), &state),
                    {3});
  }
  EXPECT_EQ(tensor->describe(), "tensor<1xf32> on TEST:0 = [3]");
  EXPECT_EQ(state.destroyed, 0);
  tensor.reset();
  EXPECT_EQ(state.destroyed, 1);
  EXPECT_EQ(state.liveBlocks, 0);
}

TEST(ParallelDevice, HasLimits) {
  Context context;
  Device device = context.findDevice("CPU:0");
  EXPECT_INVALID("at least one", context.addParallelDevice("", {}));
  EXPECT_INVALID("at most 4096",
                 context.addParallelDevice("", std::vector(4097, device)));
  EXPECT_INVALID("at most 64 deep",
                 while (true) device = context.addParallelDevice("", {device}));
}

TEST(LoggingDevice, SeesTheWorkOfItsComponent) {
  struct Log {
    std::mutex mutex;
    std::string text;
  } log;
  Context context;
  Device cpu = context.findDevice("CPU:1");
  Device logging = context.addLoggingDevice(
      "LOG:3", cpu,
      [](void *data, const char *line) {
        auto &log = *static_cast<Log *>(data);
        std::lock_guard lock(log.mutex);
        log.text += std::string(line) + '\n';
      },
      &log);
  Device device =
      context.addParallelDevice("", {context.findDevice("CPU:0"), logging});
  Tensor result =
      replicate(context, device, divideProgram).execute({scalar(cpu, 5)})[0];
  EXPECT_EQ(result.unpack()[1].getDevice(), logging);
  EXPECT_EQ(result.unpack()[1].getBackingDevice(), cpu);
  EXPECT_EQ(result.getBackingDevice(), device);
  for (const char *line :
       {"LOG:3: copy in 4 bytes\n", "LOG:3: execute as device 1\n",
        "LOG:3: all_reduce to tensor<i32> as rank 1 of 2 at <stdin>:5:12\n",
        "LOG:3: returned\n"})
    EXPECT_NE(log.text.find(line), std::string::npos) << log.text;
}

TEST(Plugin, LoadsOnceForEachContext) {
  for (int round = 0; round < 2; ++round) {
    Context context;
    EXPECT_FALSE(context.isCustomDevice("EXAMPLE:1"));
    context.loadPlugin(PDEV_EXAMPLE_PLUGIN);
    context.loadPlugin(PDEV_EXAMPLE_PLUGIN);
    EXPECT_ERROR(PDEV_OUT_OF_MEMORY, "",
                 floats(context.findDevice("EXAMPLE:1"), Floats(17 << 20)));
  }
}

TEST(Plugin, IsRefusedWithTheReason) {
  Context context;
  EXPECT_ERROR(PDEV_UNSUPPORTED,
               "built for version 2 of the plugin interface, and this runtime "
               "has version 1",
               context.loadPlugin(PDEV_BAD_PLUGIN));
  EXPECT_INVALID("does not define pdev_plugin",
                 context.loadPlugin(PDEV_TEST_MODULE));
  EXPECT_ERROR(PDEV_NOT_FOUND, "no such file", context.loadPlugin("libm.so.6"));
  EXPECT_ERROR(PDEV_SYSTEM, "cannot load the plugin",
               context.loadPlugin(__FILE__));
  context.addParallelDevice("EXAMPLE:1", {context.findDevice("CPU:0")});
  EXPECT_INVALID("'EXAMPLE:1' already exists",
                 context.loadPlugin(PDEV_EXAMPLE_PLUGIN));
}
