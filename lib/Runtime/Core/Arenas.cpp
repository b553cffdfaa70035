//===- Arenas.cpp - Working memory that programs share --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core/Arenas.h"

using namespace pd;
using namespace pd::runtime;

Arenas::Claim::Claim(Arenas &arenas, DeviceRef device, size_t repeat,
                     size_t bytes)
    : device(std::move(device)), bytes(bytes) {
  std::lock_guard listLock(arenas.mutex);
  std::shared_ptr<Arena> &shared = arenas.arenas[{this->device.get(), repeat}];
  if (!shared)
    shared = std::make_shared<Arena>();
  arena = shared;
  std::lock_guard lock(arena->mutex);
  arena->claims.insert(bytes);
}

Arenas::Claim::~Claim() {
  std::lock_guard lock(arena->mutex);
  arena->claims.erase(arena->claims.find(bytes));
  if (arena->memory && (arena->claims.empty() ||
                        arena->memory->getByteSize() > *arena->claims.rbegin()))
    arena->memory.reset();
}

Result<Tensor> Arenas::Claim::getMemory() const {
  std::lock_guard lock(arena->mutex);
  if (arena->memory &&
      static_cast<size_t>(arena->memory->getType().shape[0]) >= bytes)
    return *arena->memory;
  arena->memory.reset();
  Result<Tensor> memory = Tensor::allocate(
      device, {ElementType::U8, {static_cast<int64_t>(bytes)}});
  if (memory)
    arena->memory = *memory;
  return memory;
}
