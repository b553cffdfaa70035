//===- PluginTest.cpp - The PJRT plugin, through its C interface ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PJRT/Interface.h"

#include <gtest/gtest.h>

#include <cmath>
#include <dlfcn.h>
#include <future>
#include <thread>

namespace pd::pjrt {

using Values = std::vector<float>;

static void *getSymbol(const char *name) {
  static void *library = dlopen(PDEV_PLUGIN, RTLD_NOW);
  return dlsym(library, name);
}

template <typename Call>
static Failure *invoke(Call &args) {
  static const abi::Api *api =
      reinterpret_cast<const abi::Api *(*)()>(getSymbol("GetPjrtApi"))();
  args.struct_size = sizeof(Call);
  return api->functions[Call::slot](&args);
}

/// Empty if there is no failure.
static std::string takeMessage(Failure *failure) {
  if (!failure)
    return {};
  abi::Error_Message message{{}, failure, {}, {}};
  invoke(message);
  std::string text(message.message, message.message_size);
  abi::Error_Destroy destroy{{}, failure};
  invoke(destroy);
  return text;
}

template <typename Call>
static Call call(Call args) {
  EXPECT_EQ(takeMessage(invoke(args)), "") << Call::title;
  return args;
}

static std::string await(Event *event) {
  std::promise<std::string> promise;
  std::future<std::string> message = promise.get_future();
  using Promise = decltype(promise);
  abi::OnReady report = [](Failure *failure, void *data) {
    std::unique_ptr<Promise>(static_cast<Promise *>(data))
        ->set_value(takeMessage(failure));
  };
  call(abi::Event_OnReady{{}, event, report, new Promise(std::move(promise))});
  call(abi::Event_Destroy{{}, event});
  return message.get();
}

namespace {
using BufferRef = std::shared_ptr<Buffer>;
using Buffers = std::vector<BufferRef>;

/// Its programs take a vector on each device, and give one.
class Plugin : public testing::Test {
protected:
  ~Plugin() override {
    call(abi::LoadedExecutable_Destroy{{}, program});
    call(abi::Client_Destroy{{}, client});
  }

  static BufferRef own(Buffer *buffer) {
    return {buffer, [](Buffer *own) { call(abi::Buffer_Destroy{{}, own}); }};
  }

  BufferRef put(const Values &values, int device = 0) {
    int64_t size = std::ssize(values);
    abi::Client_BufferFromHostBuffer args{};
    args.client = client;
    args.data = values.data();
    args.type = abi::Buffer_Type_F32;
    args.dims = &size;
    args.num_dims = 1;
    args.device = devices[device];
    args = call(args);
    EXPECT_EQ(await(args.done_with_host_buffer), "");
    return own(args.buffer);
  }

  static std::string read(const BufferRef &buffer, Values &values) {
    abi::Buffer_ToHostBuffer args{
        {}, buffer.get(), {}, values.data(), values.size() * sizeof(float), {}};
    Failure *failure = invoke(args);
    return failure ? takeMessage(failure) : await(args.event);
  }

  static Values get(const BufferRef &buffer) {
    Values values(2);
    EXPECT_EQ(read(buffer, values), "");
    return values;
  }

  std::string compile(std::string text, char partitions = 1) {
    abi::Program source{{}, text.data(), text.size(), "mlir", 4};
    // executable_build_options { num_partitions: ... }
    const char options[] = {0x1a, 2, 0x28, partitions};
    abi::Client_Compile args{{}, client, &source, options, sizeof(options), {}};
    std::string message = takeMessage(invoke(args));
    program = args.executable;
    return message;
  }

  Buffers run(const Buffers &inputs) {
    size_t count = inputs.size();
    std::vector<Buffer *> buffers(2 * count);
    std::vector<Buffer **> lists;
    for (size_t i = 0; i < count; ++i)
      buffers[i] = inputs[i].get();
    lists.reserve(buffers.size());
    for (Buffer *&buffer : buffers)
      lists.push_back(&buffer);
    abi::ExecuteOptions options{};
    call(abi::LoadedExecutable_Execute{
        {}, program, &options, lists.data(), count, 1, &lists[count], {}, {}});
    Buffers outputs;
    outputs.reserve(count);
    for (size_t i = 0; i < count; ++i)
      outputs.push_back(own(buffers[count + i]));
    return outputs;
  }

  Client *client = call(abi::Client_Create{}).client;
  Device *const *devices =
      call(abi::Client_Devices{{}, client, {}, {}}).devices;
  ProgramRef *program = nullptr;
};
} // namespace

constexpr const char *increment = R"(
func.func @main(%x: tensor<2xf32> {tf.aliasing_output = 0 : i32}) -> tensor<2xf32> {
  %one = stablehlo.constant dense<1.0> : tensor<2xf32>
  %y = stablehlo.add %x, %one : tensor<2xf32>
  return %y : tensor<2xf32>
})";

TEST_F(Plugin, EightThreadsDonateAtOnce) {
  ASSERT_EQ(compile(increment), "");
  std::vector<std::jthread> threads;
  for (float start : {0, 1, 2, 3, 4, 5, 6, 7})
    threads.emplace_back([this, start] {
      BufferRef first = put({start, 0}), last = first;
      for (int step = 0; step < 200; ++step)
        last = run({last})[0];
      EXPECT_EQ(get(last), (Values{start + 200, 200}));
      EXPECT_TRUE(call(abi::Buffer_IsDeleted{{}, first.get(), {}}).is_deleted);
    });
}

TEST_F(Plugin, ACopyKeepsItsValueWhenItsSourceIsDonated) {
  ASSERT_EQ(compile(increment), "");
  BufferRef source = run({put({1, 2})})[0];
  BufferRef copy =
      own(call(abi::Buffer_CopyToDevice{{}, source.get(), devices[1], {}})
              .dst_buffer);
  EXPECT_EQ(get(run({source})[0]), (Values{3, 4}));
  EXPECT_EQ(get(copy), (Values{2, 3}));
  Values values(2);
  EXPECT_NE(read(source, values).find("donated"), std::string::npos);
}

TEST_F(Plugin, ShardedCallsOutliveTheirBuffers) {
  ASSERT_EQ(compile(R"(
sdy.mesh @mesh = <["d"=2]>
func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"d"}]>})
    -> (tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"d"}]>}) {
  %y = stablehlo.reverse %x, dims = [0] : tensor<4xf32>
  return %y : tensor<4xf32>
})",
                    2),
            "");
  Buffers pieces{put({1, 2}), put({3, 4}, 1)};
  for (int step = 0; step < 101; ++step)
    pieces = run(pieces);
  EXPECT_EQ(get(pieces[0]), (Values{4, 3}));
  EXPECT_EQ(get(pieces[1]), (Values{2, 1}));
}

TEST_F(Plugin, CancellingFailsWhatDependsOnACall) {
  ASSERT_EQ(compile(R"(
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = stablehlo.while(%v = %x) : tensor<2xf32> cond {
    %first = stablehlo.slice %v [0:1] : (tensor<2xf32>) -> tensor<1xf32>
    %s = stablehlo.reshape %first : (tensor<1xf32>) -> tensor<f32>
    %more = stablehlo.is_finite %s : (tensor<f32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.sine %v : tensor<2xf32>
    stablehlo.return %next : tensor<2xf32>
  }
  return %y : tensor<2xf32>
})"),
            "");
  Buffers endless = run(run({put({1, 2})}));
  reinterpret_cast<void (*)()>(getSymbol("pdev_pjrt_cancel"))();
  Values values(2);
  EXPECT_NE(read(endless[0], values).find("cancelled"), std::string::npos);
  EXPECT_EQ(get(run({put({INFINITY, 2})})[0]), (Values{INFINITY, 2}));
}

TEST_F(Plugin, RefusesBadPrograms) {
  EXPECT_NE(compile("func.func @main(").find("expected"), std::string::npos);
  EXPECT_NE(compile(increment, 3).find("PDEV_DEVICES"), std::string::npos);
}

} // namespace pd::pjrt
