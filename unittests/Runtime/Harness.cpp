//===- Harness.cpp - Device programs written in C++ -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include "ParallelDevice/Runtime/Core/Host.h"
#include "ParallelDevice/Support/Files.h"

#include <numeric>

using namespace pd;
using namespace pd::runtime;
using namespace pd::test;

static Harness::Body currentBody;

static int32_t entryPoint(pdev_call_t *call, const pdev_buffer_t *arguments,
                          pdev_buffer_t *results) {
  return currentBody(
      {call, static_cast<int>(call->device_index), arguments, results});
}

static pdev_buffer_t describe(HostTensor &tensor) {
  return {tensor.bytes.data(), tensor.type.shape.data(),
          static_cast<int32_t>(tensor.type.shape.size()),
          static_cast<int32_t>(tensor.type.elementType)};
}

int32_t Self::exchange(const pdev_exchange_t &description,
                       const HostTensor *input, HostTensor *output,
                       const pdev_keys_t *keys) const {
  // These die on return, so a sanitizer catches any peer that comes late.
  HostTensor in = input ? *input : HostTensor(), out;
  if (output)
    out.type = output->type;
  bool isStatic = out.type.isStatic();
  if (isStatic)
    out.bytes.assign(take(out.type.getByteSize()), '?');

  pdev_buffer_t inBuffer = describe(in), outBuffer = describe(out);
  if (int32_t status = call->services->exchange(call, &description, keys,
                                                input ? &inBuffer : nullptr,
                                                output ? &outBuffer : nullptr))
    return status;
  if (!isStatic) {
    out.bytes.assign(static_cast<char *>(outBuffer.data),
                     take(out.type.getByteSize()));
    call->services->deallocate(call, outBuffer.data);
  }
  if (output)
    *output = std::move(out);
  return 0;
}

int32_t Self::fail(const char *message, const char *location) const {
  call->services->fail(call, message, location, nullptr, 0);
  return 1;
}

bool Self::isCancelled() const {
  return __atomic_load_n(call->cancelled, __ATOMIC_RELAXED);
}

pdx::File test::makeFile(int count) {
  pdx::File file;
  file.functionName = "f";
  file.code.emplace_back();
  file.programs = {{0, "entry", 256}};
  for (int i = 0; i < count; ++i)
    file.devices.push_back({DeviceName{.index = i}.completed(), 0});
  return file;
}

pdx::Parameter test::perDevice(int count, std::string_view type,
                               bool isVariable) {
  pdx::Parameter parameter{pdx::Distribution::PerDevice, isVariable};
  for (int i = 0; i < count; ++i)
    parameter.components.push_back({static_cast<uint32_t>(i), spec(type)});
  parameter.location = "f.mlir:1:2";
  return parameter;
}

pdx::File test::makeModuleFile(int count, std::string symbol) {
  pdx::File file = makeFile(count);
  file.programs[0].symbol = std::move(symbol);
  file.code = {{pdx::CodeKind::HostLibrary, std::string(getHostArchitecture()),
                std::string(getHostLevel()), PDEV_PROGRAM_ABI_VERSION,
                take(readFile(PDEV_TEST_MODULE))}};
  return file;
}

Harness::Harness(pdx::File file, const Context &context)
    : executable(take(
          Executable::link(context, std::move(file), std::array{&entryPoint}))),
      count(executable.getFile().devices.size()), everyone(count) {
  std::iota(everyone.begin(), everyone.end(), 0);
}

void Harness::setBody(Body body) { currentBody = std::move(body); }

Status Harness::run(Body body, const CallOptions &options) const {
  setBody(std::move(body));
  return take(executable.prepare({})).run(options);
}

pdev_exchange_t Harness::over(pdev_exchange_kind_t kind) const {
  return {.kind = kind,
          .group_count = 1,
          .group_size = count,
          .groups = everyone.data()};
}

void Harness::expectHealthy() const {
  EXPECT_OK(run([&](const Self &self) {
    int next = (self.index + 1) % count;
    int previous = (self.index + count - 1) % count;
    HostTensor mine = host("i32", {self.index + 1}), sum = mine, got = mine;
    pdev_keys_t keys{count, 1, 1};
    if (self.exchange({PDEV_EXCHANGE_ALL_REDUCE}, &mine, &sum, &keys) ||
        self.exchange({.kind = PDEV_EXCHANGE_SEND, .peer = next}, &mine, {}) ||
        self.exchange({.kind = PDEV_EXCHANGE_RECV, .peer = previous}, {}, &got))
      return 1;
    EXPECT_EQ(elementsOf(sum), Ints{count * (count + 1) / 2});
    EXPECT_EQ(elementsOf(got), Ints{previous + 1});
    return 0;
  }));
}
