//===- Support.cpp - What the tests of the C API share --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <cstdlib>
#include <cstring>

using namespace pd;
using namespace pd::test;

const char *const test::loopProgram = R"(!t = tensor<2xf32>
func.func @loop(%x: !t, %count: tensor<i32>, %total: !pdev.variable<!t>) -> !t {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %n = tensor.extract %count[] : tensor<i32>
  %end = scf.while (%left = %n) : (i32) -> i32 {
    %more = arith.cmpi ne, %left, %zero : i32
    scf.condition(%more) %left : i32
  } do {
  ^body(%left: i32):
    %sum = pdev.all_reduce sum %x : !t
    %old = pdev.read_variable %total : !pdev.variable<!t>
    %new = arith.addf %old, %sum : !t
    pdev.assign_variable %total, %new : !pdev.variable<!t>
    %counts = arith.cmpi sgt, %left, %zero : i32
    %less = arith.subi %left, %one : i32
    %next = arith.select %counts, %less, %left : i32
    %all = tensor.from_elements %next : tensor<i32>
    %agreed = pdev.all_reduce max %all : tensor<i32>
    %value = tensor.extract %agreed[] : tensor<i32>
    scf.yield %value : i32
  }
  %result = pdev.read_variable %total : !pdev.variable<!t>
  return %result : !t
})";

const char *const test::divideProgram = R"(!t = tensor<i32>
func.func @divide(%x: !t) -> !t {
  %hundred = arith.constant dense<100> : !t
  %y = arith.divsi %hundred, %x : !t
  %least = pdev.all_reduce min %y : !t
  return %least : !t
})";

Executable test::replicate(const Context &context, Device device,
                           std::string text) {
  return Executable::compile(
      context,
      {.text = std::move(text), .device = device, .flags = {"--replicate"}});
}

std::vector<Device> test::getLeaves(Device device) {
  std::vector<Device> leaves;
  for (Device component : device.getComponents())
    for (Device leaf : getLeaves(component))
      leaves.push_back(leaf);
  return leaves.empty() ? std::vector{device} : leaves;
}

Tensor test::packLeaves(Device device,
                        const std::function<Tensor(Device, int)> &make) {
  int position = 0;
  std::function<Tensor(Device)> visit = [&](Device part) {
    std::vector<Tensor> tensors;
    for (Device component : part.getComponents())
      tensors.push_back(visit(component));
    return tensors.empty() ? make(part, position++)
                           : Tensor::pack(part, tensors);
  };
  return visit(device);
}

testing::AssertionResult test::throws(const std::function<void()> &body,
                                      pdev_code_t code, std::string_view part) {
  try {
    body();
  } catch (const Error &error) {
    std::string text = error.location + ": " + error.what();
    if (error.code == code && text.find(part) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "got code " << error.code << ": " << text;
  }
  return testing::AssertionFailure() << "it succeeded";
}

static TestDevice &of(void *state) { return *static_cast<TestDevice *>(state); }
static bool fails(void *state) {
  if (of(state).fuse <= 0)
    return false;
  return --of(state).fuse == 0;
}

pdev_device_table_t TestDevice::getTable() {
  pdev_device_table_t table = {offsetof(pdev_device_table_t, record_event)};
  table.destroy = [](void *state) { ++of(state).destroyed; };
  table.allocate = [](void *state, size_t bytes) -> void * {
    if (fails(state))
      return nullptr;
    ++of(state).liveBlocks;
    // Whoever counts on fresh memory gets NaNs.
    size_t size = (bytes / PDEV_BUFFER_ALIGNMENT + 1) * PDEV_BUFFER_ALIGNMENT;
    return std::memset(std::aligned_alloc(PDEV_BUFFER_ALIGNMENT, size), -1,
                       size);
  };
  table.deallocate = [](void *state, void *data, size_t) {
    --of(state).liveBlocks;
    std::free(data);
  };
  table.copy_in = table.copy_out = [](void *state, void *to, const void *from,
                                      size_t bytes) -> pdev_device_error_t {
    if (fails(state))
      return "injected";
    std::memcpy(to, from, bytes);
    return nullptr;
  };
  table.execute = [](void *state, pdev_entry_point_t entry, pdev_call_t *call,
                     const pdev_buffer_t *arguments, pdev_buffer_t *results) {
    return fails(state) ? 7 : entry(call, arguments, results);
  };
  return table;
}
