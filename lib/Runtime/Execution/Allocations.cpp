//===- Allocations.cpp - What a program has allocated ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/Allocations.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Support/Strings.h"

using namespace pd;
using namespace pd::runtime;

Result<void *> Allocations::allocate(int64_t bytes) {
  if (bytes < 0 || bytes > maxTensorBytes)
    return Error{ErrorCode::OutOfMemory,
                 strCat("cannot allocate ", bytes, " bytes: a size is ",
                        bytes < 0 ? "negative or " : "", "too large")};
  Result<void *> data = device.allocate(bytes);
  if (!data)
    return data;
  Status recorded = adopt(*data, bytes);
  if (recorded)
    return data;
  device.deallocate(*data, bytes);
  return recorded.error();
}

Status Allocations::adopt(void *data, size_t bytes) {
  return catchOutOfMemory([&] {
    sizes.emplace(data, bytes);
    return Status();
  });
}

bool Allocations::deallocate(void *data) {
  std::optional<size_t> size = release(data, 0);
  if (size)
    device.deallocate(data, *size);
  return size.has_value();
}

std::optional<size_t> Allocations::release(void *data, size_t bytes) {
  auto found = sizes.find(data);
  if (found == sizes.end() || found->second < bytes)
    return std::nullopt;
  size_t size = found->second;
  sizes.erase(found);
  return size;
}

void Allocations::clear() {
  // Writing to an empty map would still take its cache line from the device.
  if (sizes.empty())
    return;
  for (auto [data, size] : sizes)
    device.deallocate(data, size);
  sizes.clear();
}
