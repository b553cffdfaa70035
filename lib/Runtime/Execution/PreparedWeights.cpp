//===- PreparedWeights.cpp - What is computed from weights alone ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/PreparedWeights.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

std::shared_ptr<PreparedStore::Entry>
PreparedStore::get(const pdx::Preparation &preparation,
                   const std::vector<uint64_t> &versions,
                   const Device &device) {
  std::lock_guard lock(mutex);
  if (entries.size() > 2 * sizeAfterPruning) {
    std::erase_if(entries,
                  [](const auto &entry) { return entry.second.expired(); });
    sizeAfterPruning = entries.size();
  }
  std::weak_ptr<Entry> &known = entries[{
      preparation.key, versions, device.usesHostMemory() ? nullptr : &device}];
  std::shared_ptr<Entry> entry = known.lock();
  if (!entry)
    known = entry = std::make_shared<Entry>();
  return entry;
}

PreparedWeights::PreparedWeights(
    PreparedStore &store, DeviceRef device,
    std::vector<pdx::Preparation> preparations,
    std::span<const pdev_entry_point_t> entryPoints)
    : store(store), device(std::move(device)) {
  for (pdx::Preparation &preparation : preparations)
    slots.push_back({std::move(preparation), entryPoints[slots.size()]});
}

Status PreparedWeights::compute(pdev_call_t &call, const Slot &slot,
                                std::span<const pdev_buffer_t> buffers) const {
  const pdx::Preparation &preparation = slot.preparation;
  std::vector<pdev_buffer_t> inputs, outputs;
  inputs.reserve(preparation.arguments.size());
  for (uint32_t position : preparation.arguments)
    inputs.push_back(buffers[position]);
  std::vector<Tensor> results;
  for (const TensorSpec &type : preparation.results) {
    Result<Tensor> result = Tensor::allocate(device, type);
    if (!result)
      return result.error();
    outputs.push_back(
        describeBuffer(results.emplace_back(*result), type.shape));
  }
  // The shared arena would stay as large as this for good.
  Result<Tensor> arena = Tensor::allocate(
      device,
      {ElementType::I8, {static_cast<int64_t>(preparation.arenaBytes)}});
  if (!arena)
    return arena.error();

  void *shared = std::exchange(call.arena, arena->getData());
  int32_t code =
      device->execute(slot.entryPoint, call, inputs.data(), outputs.data());
  Status finished = device->synchronize();
  call.arena = shared;
  // Cancellation may skip a kernel's last tiles without a status.
  if (code != 0 || __atomic_load_n(call.cancelled, __ATOMIC_RELAXED))
    return Error{ErrorCode::FailedCheck, "the weights could not be prepared"};
  if (finished)
    slot.entry->results = std::move(results);
  return finished;
}

Status PreparedWeights::update(pdev_call_t &call,
                               std::span<const Tensor *const> arguments,
                               std::span<const pdev_buffer_t> buffers) {
  for (Slot &slot : slots) {
    const std::vector<uint32_t> &positions = slot.preparation.arguments;
    auto getVersion = [&](uint32_t position) {
      return arguments[position]->getVersion();
    };
    if (slot.entry &&
        std::ranges::equal(slot.versions, positions, {}, {}, getVersion))
      continue;
    // The old results go first, so that the new ones can take their memory.
    slot.entry.reset();
    slot.isReady = false;
    slot.versions.resize(positions.size());
    std::ranges::transform(positions, slot.versions.begin(), getVersion);
    slot.entry = store.get(slot.preparation, slot.versions, *device);
  }

  // The first round leaves out what another device is computing.
  for (bool waits : {false, true}) {
    for (Slot &slot : slots) {
      if (slot.isReady)
        continue;
      std::unique_lock lock(slot.entry->mutex, std::defer_lock);
      if (waits)
        lock.lock();
      else if (!lock.try_lock())
        continue;
      if (slot.entry->results.empty())
        if (Status status = compute(call, slot, buffers); !status)
          return status;
      slot.isReady = true;
    }
  }

  allBuffers.assign(buffers.begin(), buffers.end());
  for (const Slot &slot : slots)
    for (const Tensor &result : slot.entry->results)
      allBuffers.push_back(describeBuffer(result, result.getType().shape));
  return {};
}
