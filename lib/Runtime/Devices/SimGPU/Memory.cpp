//===- Memory.cpp - The address space of simulated GPUs -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/SimGPU/Memory.h"

#include "ParallelDevice/Support/Strings.h"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <pthread.h>

using namespace pd;
using namespace pd::runtime;
using namespace pd::runtime::sim;

Region sim::regions[regionCount];

namespace {
struct Heap {
  /// It outlives the static objects of a program that embeds us.
  static Heap &get() {
    static Heap *heap = [] {
      pthread_atfork([] { get().mutex.lock(); }, [] { get().mutex.unlock(); },
                     [] { get().mutex.unlock(); });
      return new Heap;
    }();
    return *heap;
  }

  std::mutex mutex;
  /// Numbers are used in turn, so that a stale address stays invalid for long.
  uint64_t lastNumber = 0;
  std::map<int, size_t> usedBytes;
  std::map<const void *, uint64_t> pinned;
};
} // namespace

static constexpr size_t capacity = size_t{4} << 30;

static void *getAddress(uint64_t number) {
  return std::bit_cast<void *>(addressTag | number << offsetBits);
}

static uint64_t addRegion(Heap &heap, int device, size_t bytes) {
  if (bytes == 0)
    throw Fault{cuda::invalidValue, "an allocation of 0 bytes"};
  for (uint64_t tries = 1;
       tries < regionCount && bytes <= capacity - heap.usedBytes[device];
       ++tries) {
    uint64_t number = heap.lastNumber = heap.lastNumber % (regionCount - 1) + 1;
    if (regions[number].host)
      continue;
    void *host = nullptr;
    if (posix_memalign(&host, 256, bytes))
      break;
    regions[number] = {static_cast<char *>(std::memset(host, poison, bytes)),
                       bytes, device};
    heap.usedBytes[device] += bytes;
    return number;
  }
  throw Fault{cuda::outOfMemory, "out of memory"};
}

void *sim::allocate(int device, size_t bytes) {
  Heap &heap = Heap::get();
  std::lock_guard lock(heap.mutex);
  return getAddress(addRegion(heap, device, bytes));
}

void *sim::allocatePinned(size_t bytes) {
  Heap &heap = Heap::get();
  std::lock_guard lock(heap.mutex);
  uint64_t number = addRegion(heap, Region::anyDevice, bytes);
  heap.pinned[regions[number].host] = number;
  return regions[number].host;
}

void *sim::getMapping(const void *host) {
  Heap &heap = Heap::get();
  std::lock_guard lock(heap.mutex);
  if (auto found = heap.pinned.find(host); found != heap.pinned.end())
    return getAddress(found->second);
  throw Fault{cuda::invalidValue, "this is not the start of pinned memory"};
}

static bool isOnDevice(const void *address) {
  return std::bit_cast<uint64_t>(address) >> 56 == addressTag >> 56;
}

static std::pair<Region &, uint64_t> locate(const void *address, size_t bytes) {
  auto bits = std::bit_cast<uint64_t>(address);
  Region &region = regions[(bits >> offsetBits) % regionCount];
  uint64_t offset = bits % (uint64_t{1} << offsetBits);
  if (!isOnDevice(address) || !region.host || offset > region.bytes ||
      bytes > region.bytes - offset)
    throw Fault{
        cuda::invalidValue,
        strCat(bytes, " bytes are not inside an allocation of a device")};
  return {region, offset};
}

void sim::release(const void *address, int device) {
  Heap &heap = Heap::get();
  std::lock_guard lock(heap.mutex);
  auto [region, offset] = locate(address, 0);
  if (offset != 0 || region.device != device)
    throw Fault{cuda::invalidValue, "this context has not allocated that"};
  heap.pinned.erase(region.host);
  heap.usedBytes[device] -= region.bytes;
  std::free(std::exchange(region, {}).host);
}

char *sim::resolve(const void *address, size_t bytes, int device) {
  auto [region, offset] = locate(address, bytes);
  if (region.device != device)
    throw Fault{cuda::invalidValue, "the memory is another GPU's"};
  return region.host + offset;
}

int sim::getOwner(const void *address) {
  return isOnDevice(address) ? locate(address, 0).first.device
                             : Region::anyDevice;
}

char *sim::resolveForCopy(const void *address, size_t bytes) {
  if (isOnDevice(address)) {
    auto [region, offset] = locate(address, bytes);
    return region.host + offset;
  }
  Heap &heap = Heap::get();
  std::lock_guard lock(heap.mutex);
  if (auto next = heap.pinned.upper_bound(address);
      next != heap.pinned.begin()) {
    const Region &region = regions[std::prev(next)->second];
    uint64_t offset =
        std::bit_cast<uint64_t>(address) - std::bit_cast<uint64_t>(region.host);
    if (offset + bytes <= region.bytes)
      return region.host + offset;
  }
  throw Fault{cuda::invalidValue,
              "an asynchronous copy uses memory that is not pinned"};
}
