//===- Nccl.cpp - Collectives between distinct GPUs -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/SliceCopies.h"
#include "Devices/GPU/Collectives.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <set>
#include <thread>

using namespace pd;
using namespace pd::runtime;

struct Communicators::Group {
  Group(const cuda::Nccl &nccl, size_t size) : nccl(nccl), ranks(size) {}
  Group(const Group &) = delete;
  ~Group() {
    for (cuda::Pointer rank : ranks)
      if (rank)
        nccl.commAbort(rank);
  }

  const cuda::Nccl &nccl;
  std::vector<cuda::Pointer> ranks;
};

static void checkNccl(int result, std::string_view function) {
  if (result != 0)
    throw Error{ErrorCode::System,
                strCat("NCCL error ", result, " in ", function,
                       "; NCCL_DEBUG=WARN says more")};
}

std::shared_ptr<Communicators::Group>
Communicators::getGroup(const cuda::Nccl &nccl,
                        const std::vector<int> &ordinals) {
  std::lock_guard lock(mutex);
  std::shared_ptr<Group> &known = groups[ordinals];
  if (!known) {
    auto group = std::make_shared<Group>(nccl, ordinals.size());
    std::vector<cuda::Pointer> ranks(ordinals.size());
    checkNccl(nccl.commInitAll(ranks.data(), ordinals.size(), ordinals.data()),
              "commInitAll");
    group->ranks = std::move(ranks);
    known = std::move(group);
  }
  return known;
}

/// NCCL's type and operation. It has no 16-bit integers and no booleans, and
/// does not say what the minimum of a NaN is.
static std::optional<std::pair<int, int>>
getReduction(const pdev_collective_t &collective) {
  int32_t reduction = collective.exchange->reduction;
  constexpr int operations[] = {cuda::groupSum, cuda::groupProd,
                                cuda::groupMin, cuda::groupMax,
                                cuda::groupMin, cuda::groupMax};
  bool isUnsigned = reduction >= PDEV_REDUCTION_UMIN;
  auto floats = [&](int type) {
    return reduction <= PDEV_REDUCTION_PROD
               ? std::optional(std::pair(type, operations[reduction]))
               : std::nullopt;
  };
  switch (static_cast<ElementType>(collective.output->element_type)) {
  case ElementType::I8:
    return {
        {isUnsigned ? cuda::groupU8 : cuda::groupI8, operations[reduction]}};
  case ElementType::I32:
    return {
        {isUnsigned ? cuda::groupU32 : cuda::groupI32, operations[reduction]}};
  case ElementType::I64:
    return {
        {isUnsigned ? cuda::groupU64 : cuda::groupI64, operations[reduction]}};
  case ElementType::F16:
    return floats(cuda::groupF16);
  case ElementType::BF16:
    return floats(cuda::groupBF16);
  case ElementType::F32:
    return floats(cuda::groupF32);
  case ElementType::F64:
    return floats(cuda::groupF64);
  default:
    return std::nullopt;
  }
}

/// NCCL's pieces are equal, and each is one run of memory.
static bool fitsNccl(const pdev_collective_t &collective) {
  const pdev_exchange_t &exchange = *collective.exchange;
  std::span inputs(collective.inputs, collective.size);
  auto isOutermost = [&](int32_t dim) {
    return getBytes(*inputs[0], dim) == getBytes(*inputs[0]);
  };
  switch (exchange.kind) {
  case PDEV_EXCHANGE_ALL_REDUCE:
    return getReduction(collective).has_value();
  case PDEV_EXCHANGE_REDUCE_SCATTER:
    return getReduction(collective) && isOutermost(exchange.split_dim) &&
           inputs[0]->dims[exchange.split_dim] % collective.size == 0;
  case PDEV_EXCHANGE_ALL_GATHER:
    return isOutermost(exchange.concat_dim) &&
           std::ranges::all_of(inputs, [&](const pdev_buffer_t *input) {
             return getBytes(*input) == getBytes(*inputs[0]);
           });
  default:
    return exchange.kind == PDEV_EXCHANGE_BROADCAST;
  }
}

static int issue(const cuda::Nccl &nccl, const pdev_collective_t &collective,
                 cuda::Pointer own, cuda::Pointer stream) {
  const pdev_buffer_t &output = *collective.output;
  int32_t kind = collective.exchange->kind;
  if (kind == PDEV_EXCHANGE_BROADCAST)
    return nccl.broadcast(collective.rank == collective.source
                              ? collective.inputs[collective.source]->data
                              : output.data,
                          output.data, getBytes(output), cuda::groupU8,
                          collective.source, own, stream);
  const pdev_buffer_t &input = *collective.inputs[collective.rank];
  if (kind == PDEV_EXCHANGE_ALL_GATHER)
    return nccl.allGather(input.data, output.data, getBytes(input),
                          cuda::groupU8, own, stream);
  auto [type, operation] = *getReduction(collective);
  return (kind == PDEV_EXCHANGE_ALL_REDUCE ? nccl.allReduce
                                           : nccl.reduceScatter)(
      input.data, output.data, getBytes(output) / getWidth(output), type,
      operation, own, stream);
}

std::shared_ptr<Communicators::Group>
Communicators::meet(const Gpu &gpu, std::span<void *const> devices,
                    const pdev_meeting_t &meeting) {
  const cuda::Nccl *nccl = gpu.options.usesNccl ? gpu.api.getNccl() : nullptr;
  cuda::GroupId id = {};
  std::vector<cuda::Uuid> uuids(devices.size());
  // Nothing may throw before the others have had this process's answer.
  bool declines = !nccl || (devices[0] && nccl->getUniqueId(&id) != 0);
  for (size_t rank = 0; rank < devices.size(); ++rank)
    if (int device = 0; const auto *own = static_cast<Gpu *>(devices[rank]))
      declines |= gpu.api.driver.deviceGet(&device, own->ordinal) != 0 ||
                  gpu.api.driver.deviceGetUuid(&uuids[rank], device) != 0;
  meeting.share(meeting.state, &declines, sizeof(declines));
  meeting.share(meeting.state, &id, sizeof(id));
  meeting.share(meeting.state, uuids.data(), std::span(uuids).size_bytes());
  std::set<std::string_view> distinct;
  for (const cuda::Uuid &uuid : uuids)
    distinct.emplace(uuid.bytes, sizeof(uuid.bytes));
  if (declines || distinct.size() < uuids.size())
    return nullptr;

  auto group = std::make_shared<Group>(*nccl, devices.size());
  checkNccl(nccl->groupStart(), "groupStart");
  int result = 0;
  for (size_t rank = 0; rank < devices.size() && result == 0; ++rank) {
    if (const auto *own = static_cast<Gpu *>(devices[rank])) {
      Gpu::Scope scope(*own);
      result =
          nccl->commInitRank(&group->ranks[rank], devices.size(), id, rank);
    }
  }
  checkNccl(nccl->groupEnd(), "groupEnd");
  checkNccl(result, "commInitRank");
  return group;
}

bool Communicators::connect(const Gpu &gpu, const pdev_collective_t &collective,
                            const pdev_meeting_t &meeting) {
  if (collective.devices_repeat || !fitsNccl(collective))
    return false;
  std::unique_lock lock(mutex);
  auto [entry, isNew] = spanning.try_emplace(collective.spanning_group);
  lock.unlock();
  auto &[generation, group] = entry->second;
  if (isNew || generation != meeting.generation) {
    group = nullptr;
    group =
        meet(gpu, {collective.devices, static_cast<size_t>(collective.size)},
             meeting);
    generation = meeting.generation;
  }
  return group != nullptr;
}

bool Communicators::tryRun(GpuProgram &program,
                           const pdev_collective_t &collective) {
  Gpu &gpu = program.gpu;
  std::vector<int> ordinals;
  std::shared_ptr<Group> group;
  if (collective.spanning_group) {
    std::lock_guard lock(mutex);
    group = spanning.at(collective.spanning_group).second;
  } else {
    // Two collectives in one stream might wait for each other's peers.
    if (!gpu.options.usesNccl || collective.size < 2 ||
        collective.devices_repeat || !fitsNccl(collective) ||
        !gpu.api.getNccl())
      return false;
    for (void *device : std::span(collective.devices, collective.size))
      ordinals.push_back(static_cast<Gpu *>(device)->ordinal);
    group = getGroup(*gpu.api.getNccl(), ordinals);
  }

  const cuda::Nccl &nccl = group->nccl;
  cuda::Pointer &own = group->ranks[collective.rank];
  try {
    checkNccl(issue(nccl, collective, own, gpu.getStream()), "a collective");
    // A peer that has failed will never come, so this must not block.
    int result = 0;
    while ((result = gpu.api.driver.streamQuery(gpu.getStream())) ==
           cuda::notReady) {
      int later = 0;
      checkNccl(nccl.commGetAsyncError(own, &later), "commGetAsyncError");
      checkNccl(later, "a collective");
      if (program.isCancelled())
        throw Error{ErrorCode::Cancelled, "cancelled"};
      std::this_thread::yield();
    }
    gpu.check(result, "streamQuery");
    return true;
  } catch (const Error &) {
    // That ends its kernel. The next call makes a new group.
    nccl.commAbort(std::exchange(own, nullptr));
    std::lock_guard lock(mutex);
    groups.erase(ordinals);
    throw;
  }
}
