//===- Nccl.cpp - NCCL, simulated -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Devices/SimGPU/Stream.h"
#include "ParallelDevice/Support/Strings.h"

#include <condition_variable>
#include <cstring>
#include <filesystem>
#include <map>
#include <random>
#include <set>
#include <thread>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;
using namespace pd::runtime::sim;
using cuda::Pointer;

namespace {
enum class Kind { AllReduce, ReduceScatter, AllGather, Broadcast };

/// What all ranks must agree on.
struct Request {
  bool operator==(const Request &) const = default;

  Kind kind;
  size_t count;
  int type;
  /// The operation, or the root.
  int detail;
};

struct Meeting {
  Request request;
  /// The host's addresses, by rank.
  std::map<int, std::pair<const char *, char *>> buffers = {};
  bool isDone = false;
  int leftCount = 0;
  /// What has come in files.
  std::map<int, std::string> copies = {};
};

struct Clique {
  int size;
  std::mutex mutex = {};
  /// By their place in the order that each rank keeps.
  std::map<uint64_t, Meeting> meetings = {};
  std::set<int> aborted = {};
  /// If set, each rank has a clique of its own, and they meet in files that
  /// start so.
  std::string files = {};
};

struct Member {
  std::shared_ptr<Clique> clique;
  int rank, device;
};

/// Runs a stream up to a collective, since the peers wait for that even if this
/// rank's host does not.
class Pump {
public:
  void drive(Stream::Handle stream) {
    std::lock_guard lock(mutex);
    mark = stream->getMark();
    pending = std::move(stream);
    changed.notify_one();
  }

private:
  void run(const std::stop_token &stop) {
    std::unique_lock lock(mutex);
    while (changed.wait(lock, stop, [&] { return pending != nullptr; }) &&
           !stop.stop_requested()) {
      Stream::Handle stream = pending;
      uint64_t goal = mark;
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      bool isThere = stream->advance(goal);
      lock.lock();
      if (isThere && goal == mark)
        pending = nullptr;
    }
  }

  std::mutex mutex;
  std::condition_variable_any changed;
  Stream::Handle pending;
  uint64_t mark = 0;
  std::jthread thread{[this](const std::stop_token &stop) { run(stop); }};
};

struct Communicator {
  Member member;
  uint64_t count = 0;
  /// What is in progress. Each poll tries it, until it gives another result.
  std::function<int()> unfinished = nullptr;
  int state = cuda::groupInProgress;
  Pump pump = {};
};
} // namespace

static ElementType getElementType(int type) {
  using enum ElementType;
  constexpr ElementType types[] = {I8,
                                   I8,
                                   I32,
                                   I32,
                                   I64,
                                   I64,
                                   ElementType::F16,
                                   F32,
                                   F64,
                                   ElementType::BF16};
  if (type < 0 || type >= std::ssize(types))
    throw Fault{cuda::groupInvalidUsage, "NCCL has no such type"};
  return types[type];
}

static pdev_reduction_t getReduction(const Request &request) {
  bool isUnsigned = request.type == cuda::groupU8 ||
                    request.type == cuda::groupU32 ||
                    request.type == cuda::groupU64;
  if (request.detail == cuda::groupMin)
    return isUnsigned ? PDEV_REDUCTION_UMIN : PDEV_REDUCTION_MIN;
  if (request.detail == cuda::groupMax)
    return isUnsigned ? PDEV_REDUCTION_UMAX : PDEV_REDUCTION_MAX;
  return request.detail == cuda::groupSum ? PDEV_REDUCTION_SUM
                                          : PDEV_REDUCTION_PROD;
}

static void perform(const Meeting &meeting) {
  const Request &request = meeting.request;
  ElementType type = getElementType(request.type);
  size_t bytes = request.count * getByteWidth(type);
  bool scatters = request.kind == Kind::ReduceScatter;
  size_t inputBytes = scatters ? bytes * meeting.buffers.size() : bytes;
  std::vector<char> whole;
  for (const auto &[rank, buffers] : meeting.buffers) {
    const char *input = buffers.first;
    if (request.kind == Kind::Broadcast
            ? rank == request.detail
            : request.kind == Kind::AllGather || rank == 0)
      whole.insert(whole.end(), input, input + inputBytes);
    else if (request.kind != Kind::Broadcast)
      getServices().getCombiner(type, getReduction(request))(
          whole.data(), whole.data(), input, inputBytes / getByteWidth(type));
  }
  for (const auto &[rank, buffers] : meeting.buffers)
    if (buffers.second)
      std::memcpy(buffers.second, whole.data() + (scatters ? rank * bytes : 0),
                  scatters ? bytes : whole.size());
}

static std::string getFile(const Clique &clique, uint64_t place, int from,
                           int to) {
  return strCat(clique.files, '-', place, '-', from, '-', to);
}

/// Gives the other ranks this one's input, once, and takes those that have
/// come.
static void exchangeFiles(const Member &self, uint64_t place, Meeting &meeting,
                          std::string_view input) {
  const Clique &clique = *self.clique;
  bool isFirst = meeting.copies.try_emplace(self.rank).second;
  for (int other = 0; other < clique.size; ++other) {
    if (isFirst && other != self.rank)
      if (Status status = getServices().writeFile(
              getFile(clique, place, self.rank, other), input);
          !status)
        throw Fault{cuda::launchFailed, status.error().message};
    std::string path = getFile(clique, place, other, self.rank);
    if (meeting.copies.contains(other))
      continue;
    Result<std::string> copy = getServices().readFile(path);
    if (!copy)
      continue;
    std::remove(path.c_str());
    if (copy->size() != input.size())
      throw Fault{cuda::launchFailed, "the ranks of a collective disagree"};
    meeting.buffers[other] = {(meeting.copies[other] = std::move(*copy)).data(),
                              nullptr};
  }
}

static void pushCollective(Request request, const void *input, void *output,
                           Communicator &own, const Stream::Handle &stream) {
  size_t bytes = request.count * getByteWidth(getElementType(request.type));
  stream->push([=, self = own.member, place = own.count++] {
    Clique &clique = *self.clique;
    std::lock_guard lock(clique.mutex);
    Meeting &meeting =
        clique.meetings.try_emplace(place, Meeting{request}).first->second;
    if (clique.aborted.contains(self.rank))
      return true;
    if (meeting.request != request)
      throw Fault{cuda::launchFailed, "the ranks of a collective disagree"};
    auto getBytes = [&](Kind whole) {
      return request.kind == whole ? clique.size * bytes : bytes;
    };
    meeting.buffers[self.rank] = {
        resolve(input, getBytes(Kind::ReduceScatter), self.device),
        resolve(output, getBytes(Kind::AllGather), self.device)};
    bool usesFiles = !clique.files.empty();
    if (usesFiles)
      exchangeFiles(
          self, place, meeting,
          {meeting.buffers[self.rank].first, getBytes(Kind::ReduceScatter)});
    if (!meeting.isDone && clique.aborted.empty() &&
        std::ssize(meeting.buffers) == clique.size) {
      perform(meeting);
      meeting.isDone = true;
    }
    if (!meeting.isDone)
      return false;
    if (++meeting.leftCount == clique.size || usesFiles)
      clique.meetings.erase(place);
    return true;
  });
  own.pump.drive(stream);
}

/// As in NCCL, the first collective enters the stream only after it has
/// returned.
static void enqueue(Request request, const void *input, void *output,
                    Pointer handle, Pointer stream) {
  auto &own = *static_cast<Communicator *>(handle);
  if (Stream::get(stream).device != own.member.device)
    throw Fault{cuda::groupInvalidUsage,
                "the stream is not of the communicator's GPU"};
  if (own.state != 0)
    throw Fault{cuda::groupInvalidUsage, "the communicator is not ready"};
  auto push = [=, &own, target = *static_cast<Stream::Handle *>(stream)] {
    pushCollective(request, input, output, own, target);
    return 0;
  };
  if (own.count > 0) {
    push();
    return;
  }
  own.unfinished = push;
  throw Fault{own.state = cuda::groupInProgress, "in progress"};
}

static void getUniqueId(cuda::GroupId *id) {
  std::snprintf(id->bytes, sizeof(id->bytes), "pdev-nccl-%x-%x", getpid(),
                std::random_device()());
}

/// Those that this thread has made since `groupStart`.
static thread_local std::vector<Communicator *> starting;

static void commInitRank(Pointer *handle, int size, cuda::GroupId id, int rank,
                         Pointer config) {
  if (!id.bytes[0] || rank < 0 || rank >= size)
    throw Fault{cuda::groupInvalidUsage,
                "a communicator needs an id and a rank"};
  if (!config || static_cast<cuda::GroupConfig *>(config)->blocking != 0)
    throw Fault{cuda::groupInvalidUsage,
                "a communicator that blocks cannot be aborted safely"};
  std::shared_ptr<Clique> clique(new Clique{size});
  std::error_code ignored;
  clique->files =
      std::filesystem::temp_directory_path(ignored) / std::data(id.bytes);
  // When one rank fails to start, the others wait for it.
  bool fails = happens(Mishap::NcclStart);
  int end = fails && rank == size - 1            ? cuda::groupSystemError
            : fails || happens(Mishap::NcclHang) ? cuda::groupInProgress
                                                 : 0;
  auto start = [end, polls = 0]() mutable {
    return ++polls < 2 ? cuda::groupInProgress : end;
  };
  *handle = starting.emplace_back(
      new Communicator{{clique, rank, getCurrentDevice()}, 0, start});
}

static void groupStart() { starting.clear(); }

/// Ranks that are all in one process meet in memory.
static void groupEnd() {
  if (!starting.empty() &&
      std::ssize(starting) == starting[0]->member.clique->size) {
    starting[0]->member.clique->files.clear();
    for (Communicator *own : starting)
      own->member.clique = starting[0]->member.clique;
  }
  throw Fault{cuda::groupInProgress, "in progress"};
}

static void commAbort(Pointer handle) {
  std::unique_ptr<Communicator> communicator(
      static_cast<Communicator *>(handle));
  const Member *own = &communicator->member;
  std::lock_guard lock(own->clique->mutex);
  own->clique->aborted.insert(own->rank);
  // A peer still needs the files of a collective that is complete here.
  for (const auto &[place, meeting] : own->clique->meetings)
    for (int other = 0;
         !own->clique->files.empty() && other < own->clique->size; ++other)
      std::remove(getFile(*own->clique, place, own->rank, other).c_str());
}

/// Within one process, NCCL does not tell a rank that a peer is gone.
static void commGetAsyncError(Pointer handle, int *error) {
  auto &own = *static_cast<Communicator *>(handle);
  if (own.state == cuda::groupInProgress)
    own.state = own.unfinished();
  *error = own.state;
}

static void allReduce(const void *input, void *output, size_t count, int type,
                      int operation, Pointer handle, Pointer stream) {
  enqueue({Kind::AllReduce, count, type, operation}, input, output, handle,
          stream);
}

static void reduceScatter(const void *input, void *output, size_t count,
                          int type, int operation, Pointer handle,
                          Pointer stream) {
  enqueue({Kind::ReduceScatter, count, type, operation}, input, output, handle,
          stream);
}

static void allGather(const void *input, void *output, size_t count, int type,
                      Pointer handle, Pointer stream) {
  enqueue({Kind::AllGather, count, type, 0}, input, output, handle, stream);
}

static void broadcast(const void *input, void *output, size_t count, int type,
                      int root, Pointer handle, Pointer stream) {
  enqueue({Kind::Broadcast, count, type, root}, input, output, handle, stream);
}

Result<cuda::Library<cuda::Nccl>> sim::findNccl() {
  static const cuda::Nccl table = {PDEV_NCCL_FUNCTIONS(PDEV_SIM_ENTRY)};
  return cuda::Library<cuda::Nccl>{&table, "the simulated NCCL"};
}
