//===- Nccl.cpp - Collectives between distinct GPUs -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Collectives/SliceCopies.h"
#include "Devices/GPU/Collectives.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

using namespace pd;
using namespace pd::runtime;

static Status toStatus(int result, std::string_view function) {
  if (result == 0 || result == cuda::groupInProgress)
    return {};
  return Error{ErrorCode::System,
               strCat("NCCL error ", result, " in ", function,
                      "; NCCL_DEBUG=WARN says more")};
}

Result<bool> Communicator::poll() const {
  int state = 0, result = nccl.commGetAsyncError(handle, &state);
  if (Status status = toStatus(result ? result : state, "the background");
      !status)
    return status.error();
  return state == 0;
}

void Communicator::abort() {
  if (!isAborted.exchange(true) && handle)
    nccl.commAbort(handle);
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

static void warnOfCopies(const std::string &cause) {
  warnOfFallback(strCat(
      "collectives between GPUs go by copies, which is slower: ", cause));
}

/// Begins to set up the local ranks.
static Status startRanks(const cuda::Nccl &nccl, std::span<void *const> devices,
                         const cuda::GroupId &id, Communicators::Group &group) {
  Status status = toStatus(nccl.groupStart(), "groupStart");
  if (!status)
    return status;
  group.resize(devices.size());
  for (size_t rank = 0; rank < devices.size() && status; ++rank) {
    if (auto *own = static_cast<Gpu *>(devices[rank])) {
      Gpu::Scope scope(*own);
      cuda::GroupConfig config;
      group[rank] = std::make_shared<Communicator>(nccl);
      status = toStatus(nccl.commInitRank(&group[rank]->handle, devices.size(),
                                          id, rank, &config),
                        "commInitRank");
    }
  }
  Status ended = toStatus(nccl.groupEnd(), "groupEnd");
  return status ? ended : status;
}

/// `share` gives each byte its largest value among the group's processes.
static Communicators::Group
createGroup(GpuProgram &program, std::span<void *const> devices,
            const std::function<void(void *, size_t)> &share) {
  const Gpu &gpu = program.gpu;
  Result<cuda::Library<cuda::Nccl>> found =
      gpu.options.usesNccl ? gpu.api.findNccl() : Error{};
  cuda::GroupId id = {};
  std::vector<cuda::Uuid> uuids(devices.size());
  // Nothing may throw before the others have had this process's answer.
  Status status = !found ? found.error()
                  : devices[0]
                      ? toStatus(found->table->getUniqueId(&id), "getUniqueId")
                      : Status();
  if (!status && gpu.options.usesNccl)
    warnOfCopies(status.error().message);
  bool declines = !status;
  for (size_t rank = 0; rank < devices.size(); ++rank)
    if (int device = 0; const auto *own = static_cast<Gpu *>(devices[rank]))
      declines |= gpu.api.driver.deviceGet(&device, own->ordinal) != 0 ||
                  gpu.api.driver.deviceGetUuid(&uuids[rank], device) != 0;
  share(&declines, sizeof(declines));
  share(&id, sizeof(id));
  share(uuids.data(), std::span(uuids).size_bytes());
  std::set<std::string_view> distinct;
  for (const cuda::Uuid &uuid : uuids)
    distinct.emplace(uuid.bytes, sizeof(uuid.bytes));
  if (declines || distinct.size() < uuids.size())
    return {};

  // A rank whose peer has failed would wait for ever, so they compare as they
  // wait.
  Communicators::Group group;
  status = startRanks(*found->table, devices, id, group);
  enum : uint8_t { Ready, Starting, Failed, Cancelled } state = Starting;
  while (state == Starting) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    state = Ready;
    for (const auto &rank : group)
      if (Result<bool> isReady = rank && status ? rank->poll() : true; !isReady)
        status = isReady.error();
      else if (!*isReady)
        state = Starting;
    state = program.isCancelled() ? Cancelled : status ? state : Failed;
    share(&state, sizeof(state));
  }
  if (state == Cancelled)
    throw Error{ErrorCode::Cancelled, "cancelled while NCCL was starting"};
  if (!status)
    warnOfCopies(status.error().message);
  return state == Ready ? group : Communicators::Group();
}

bool Communicators::connect(GpuProgram &program,
                            const pdev_collective_t &collective,
                            const pdev_meeting_t &meeting) {
  if (collective.devices_repeat || !fitsNccl(collective))
    return false;
  std::unique_lock lock(mutex);
  if (auto known = spanning.find(collective.spanning_group);
      known != spanning.end() && known->second.first == meeting.generation)
    return !known->second.second.empty();
  spanning.erase(collective.spanning_group);
  lock.unlock();
  Group group = createGroup(
      program, {collective.devices, static_cast<size_t>(collective.size)},
      [&](void *data, size_t bytes) {
        meeting.share(meeting.state, data, bytes);
      });
  lock.lock();
  spanning[collective.spanning_group] = {meeting.generation, group};
  return !group.empty();
}

std::shared_ptr<Communicator>
Communicators::findLocal(GpuProgram &program,
                         const pdev_collective_t &collective) {
  // Two collectives in one stream might wait for each other's peers.
  if (collective.size < 2 || collective.devices_repeat || !fitsNccl(collective))
    return nullptr;
  std::vector<void *> devices(collective.devices,
                              collective.devices + collective.size);
  auto isAborted = [](const auto &rank) { return rank->isAborted.load(); };
  std::lock_guard lock(mutex);
  if (auto known = groups.find(devices);
      known == groups.end() || std::ranges::any_of(known->second, isAborted)) {
    groups.erase(devices);
    groups.emplace(devices,
                   createGroup(program, devices, [](void *, size_t) {}));
  }
  const Group &group = groups.at(devices);
  return group.empty() ? nullptr : group[collective.rank];
}

bool Communicators::tryRun(GpuProgram &program,
                           const pdev_collective_t &collective) {
  std::shared_ptr<Communicator> own;
  if (collective.spanning_group) {
    std::lock_guard lock(mutex);
    own = spanning.at(collective.spanning_group).second[collective.rank];
  } else if (own = findLocal(program, collective); !own) {
    return false;
  }
  Status status = toStatus(
      issue(own->nccl, collective, own->handle, program.gpu.getStream()),
      "a collective");
  // It is in the stream only once NCCL has connected the ranks for it.
  for (Result<bool> isQueued = false; status; std::this_thread::yield()) {
    if (isQueued = own->poll(); isQueued && *isQueued) {
      program.watch(std::move(own));
      return true;
    }
    if (!isQueued || program.isCancelled())
      status = isQueued ? Error{ErrorCode::Cancelled, "cancelled"}
                        : isQueued.error();
  }
  own->abort();
  throw Error{status.error().code, status.error().message};
}
