//===- Runner.cpp - Running a program on each device ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Execution/Runner.h"

#include "Cluster/CallLink.h"
#include "Core/OutOfMemory.h"
#include "Execution/Print.h"
#include "Execution/Sort.h"
#include "ParallelDevice/Runtime/Core/Tensor.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>

using namespace pd;
using namespace pd::runtime;

/// One device's part in the calls. Generated code sees only the base.
struct alignas(sharingDistance) Runner::Task : pdev_call_t {
  Task(Runner &runner, int index, pdev_entry_point_t entry, Device &device)
      : pdev_call_t{&serviceTable, nullptr,
                    runner.coordinator.getCancelledFlag(), index},
        runner(runner), entry(entry), device(device), allocations(device) {}
  Task(const Task &) = delete;
  ~Task() { device.unload(device_program); }

  void run(Frame &frame);
  Status backUp(const Frame &frame);
  void restore(const Frame &frame);
  /// From here on the device waits for no other, and none waits for it.
  void arrive();

  /// Runs `body`, and fails the call if it fails.
  template <typename Body>
  bool attempt(const char *location, Body body) {
    Status status = catchOutOfMemory(body);
    if (status)
      return true;
    runner.coordinator.failAt(location, std::move(status), device_index);
    return false;
  }

  static void *allocate(pdev_call_t *call, int64_t bytes, const char *location);
  static void deallocate(pdev_call_t *call, void *data);
  static void fail(pdev_call_t *call, const char *message, const char *location,
                   const int64_t *values, int32_t valueCount);
  static int32_t exchange(pdev_call_t *call, const pdev_exchange_t *exchange,
                          const pdev_keys_t *keys, const pdev_buffer_t *input,
                          pdev_buffer_t *output);
  template <bool InPieces>
  static void launch(pdev_call_t *call, const pdev_kernel_t *kernel,
                     const void *operands, void *scratch, int64_t count,
                     int64_t work);
  static int32_t commit(pdev_call_t *call);
  static int32_t sort(pdev_call_t *call, const pdev_order_t *order,
                      const pdev_buffer_t *input, const pdev_buffer_t *values,
                      const pdev_buffer_t *positions, const char *location);
  static int32_t print(pdev_call_t *call, const char *const *text,
                       const pdev_buffer_t *const *tensors, int32_t count,
                       int64_t edge, int32_t toStdout, const char *location);
  static int32_t hostCall(pdev_call_t *call, int64_t id,
                          const pdev_buffer_t *const *tensors,
                          int32_t inputCount, int32_t outputCount,
                          const char *location);
  static void mark(pdev_call_t *call, const char *label, int64_t microbatch);
  static const pdev_services_t serviceTable;

  struct Backup {
    /// Among the frame's arguments, and in the arena.
    size_t position, offset, bytes;
  };

  Runner &runner;
  pdev_entry_point_t entry;
  Device &device;
  std::vector<Backup> backups;
  /// Absent if it needs no arena.
  std::optional<Arenas::Claim> claim;
  Allocations allocations;
  /// Absent if the program has no preparations.
  std::optional<PreparedWeights> prepared;
  // These belong to the current call.
  Launcher *launcher = nullptr;
  Trace::Track *track = nullptr;
  std::optional<ScopedSpan> marked;
  std::optional<Tensor> arenaStorage;
  bool maySpin = false, hasBackups = false, hasArrived = false;
};

void *Runner::Task::allocate(pdev_call_t *call, int64_t bytes,
                             const char *location) {
  auto &task = *static_cast<Task *>(call);
  void *data = nullptr;
  task.attempt(location, [&]() -> Status {
    Result<void *> allocation = task.allocations.allocate(bytes);
    if (!allocation)
      return allocation.error();
    data = *allocation;
    return {};
  });
  return data;
}

void Runner::Task::deallocate(pdev_call_t *call, void *data) {
  auto &task = *static_cast<Task *>(call);
  task.attempt(nullptr, [&]() -> Status {
    if (!data || task.allocations.deallocate(data))
      return {};
    return failedCheck(nullptr,
                       "the program freed memory that it does not own");
  });
}

void Runner::Task::fail(pdev_call_t *call, const char *message,
                        const char *location, const int64_t *values,
                        int32_t valueCount) {
  static_cast<Task *>(call)->attempt(location, [&]() -> Status {
    std::string text;
    std::string_view rest = message;
    for (int64_t value : std::span(values, valueCount)) {
      size_t hole = rest.find("{}");
      if (hole == std::string_view::npos)
        break;
      text += strCat(rest.substr(0, hole), value);
      rest.remove_prefix(hole + 2);
    }
    return failedCheck(location, text.append(rest));
  });
}

int32_t Runner::Task::exchange(pdev_call_t *call,
                               const pdev_exchange_t *exchange,
                               const pdev_keys_t *keys,
                               const pdev_buffer_t *input,
                               pdev_buffer_t *output) {
  auto &task = *static_cast<Task *>(call);
  Runner &runner = task.runner;
  if (runner.coordinator.isCancelled())
    return 1;
  pdev_exchange_t resolved;
  if (exchange->sources && (exchange->kind == PDEV_EXCHANGE_SEND ||
                            exchange->kind == PDEV_EXCHANGE_RECV)) {
    resolved = *exchange;
    resolved.peer = exchange->sources[task.device_index];
    exchange = &resolved;
  }
  return !task.attempt(exchange->location, [&] {
    if (Status status = checkExchange(*exchange, keys, input, output,
                                      runner.coordinator.getDeviceCount());
        !status)
      return status;
    ScopedSpan span(task.track, "exchange", getKindName(*exchange),
                    exchange->location);
    Endpoint self{static_cast<int>(task.device_index), task.device,
                  task.allocations};
    if (exchange->kind == PDEV_EXCHANGE_SEND)
      return runner.channels.send(self, *exchange, *input);
    if (exchange->kind == PDEV_EXCHANGE_RECV)
      return runner.channels.receive(self, *exchange, *output);
    return runner.collectives.run(self, *exchange, keys, input, *output);
  });
}

template <bool InPieces>
void Runner::Task::launch(pdev_call_t *call, const pdev_kernel_t *kernel,
                          const void *operands, void *scratch, int64_t count,
                          int64_t work) {
  auto &task = *static_cast<Task *>(call);
  ScopedSpan span(task.track, "kernel", task.track ? kernel->name : "",
                  kernel->location);
  task.launcher->launch(task, *kernel, operands, scratch, count, work,
                        InPieces);
}

int32_t Runner::Task::sort(pdev_call_t *call, const pdev_order_t *order,
                           const pdev_buffer_t *input,
                           const pdev_buffer_t *values,
                           const pdev_buffer_t *positions,
                           const char *location) {
  return !static_cast<Task *>(call)->attempt(location, [&] {
    return sortLines(*call, *order, *input, *values, *positions, location);
  }) || __atomic_load_n(call->cancelled, __ATOMIC_RELAXED);
}

int32_t Runner::Task::print(pdev_call_t *call, const char *const *text,
                            const pdev_buffer_t *const *tensors, int32_t count,
                            int64_t edge, int32_t toStdout,
                            const char *location) {
  auto &task = *static_cast<Task *>(call);
  // A cancelled call may have skipped part of a kernel.
  return task.runner.coordinator.isCancelled() || !task.attempt(location, [&] {
    return printTensors(task.device, text, std::span(tensors, count), edge,
                        toStdout);
  });
}

int32_t Runner::Task::hostCall(pdev_call_t *call, int64_t id,
                               const pdev_buffer_t *const *tensors,
                               int32_t inputCount, int32_t outputCount,
                               const char *location) {
  auto &task = *static_cast<Task *>(call);
  return task.runner.coordinator.isCancelled() || !task.attempt(location, [&] {
    return callHost(task.runner.hostFunction, task.device, id,
                    std::span(tensors, inputCount + outputCount), inputCount);
  });
}

void Runner::Task::mark(pdev_call_t *call, const char *label,
                        int64_t microbatch) {
  auto &task = *static_cast<Task *>(call);
  task.marked.emplace(*label ? task.track : nullptr, "microbatch", label,
                      nullptr, microbatch);
}

const pdev_services_t Runner::Task::serviceTable = {
    allocate,     deallocate, fail,  exchange, launch<false>, commit,
    launch<true>, sort,       print, hostCall, mark};

int32_t Runner::Task::commit(pdev_call_t *call) {
  auto &task = *static_cast<Task *>(call);
  Runner &runner = task.runner;
  if (!runner.writesVariables)
    return runner.coordinator.isCancelled();
  task.arrive();
  ScopedSpan span(task.track, "wait", "commit", nullptr);
  return !runner.commitPoint.wait(task.maySpin);
}

void Runner::Task::arrive() {
  // A check that is still queued on the device may fail yet.
  attempt(nullptr, [&] { return device.synchronize(); });
  if (std::exchange(hasArrived, true))
    return;
  runner.coordinator.leave(device_index);
  if (runner.writesVariables)
    runner.commitPoint.arrive([&] { return runner.decide(); });
}

Status Runner::Task::backUp(const Frame &frame) {
  ScopedSpan span(track, "kernel", "backup", nullptr);
  for (auto [position, offset, bytes] : backups)
    if (Status status = device.pack(static_cast<char *>(arena) + offset, device,
                                    frame.arguments[position].data, bytes);
        !status)
      return status;
  hasBackups = true;
  return {};
}

void Runner::Task::restore(const Frame &frame) {
  // Only a broken device fails here, and the call already has its error.
  for (auto [position, offset, bytes] : backups)
    std::ignore = device.pack(frame.arguments[position].data, device,
                              static_cast<char *>(arena) + offset, bytes);
}

void Runner::Task::run(Frame &frame) {
  ScopedSpan span(track, "call", "call", nullptr);
  runner.coordinator.enter(device_index, maySpin ? launcher : nullptr, track);
  hasBackups = hasArrived = false;
  bool isReady =
      (!prepared || attempt(nullptr,
                            [&] {
                              return prepared->update(*this, frame.tensors,
                                                      frame.arguments);
                            })) &&
      (backups.empty() || attempt(nullptr, [&] { return backUp(frame); }));
  int32_t code = isReady ? device.execute(entry, *this,
                                          prepared ? prepared->getArguments()
                                                   : frame.arguments.data(),
                                          frame.results.data())
                         : 1;
  marked.reset();
  // Usually the coordinator has the real reason by now, and ignores this one.
  if (code != 0)
    attempt(nullptr, [&]() -> Status {
      return failedCheck(nullptr,
                         strCat("the program failed with status ", code));
    });
  bool hasCommitted = hasArrived;
  arrive();
  if (!hasCommitted)
    runner.coordinator.helpOthers(device_index);
}

Runner::Runner(const pdx::File &file, std::span<const DeviceRef> devices,
               const Manifest &manifest)
    : coordinator(file.devices,
                  [this] {
                    for (auto &task : tasks)
                      task->device.cancel(*task);
                  }),
      link(manifest.empty()
               ? nullptr
               : std::make_unique<CallLink>(*devices.front()->getCluster(),
                                            coordinator, manifest)),
      collectives(coordinator, devices, link.get()),
      channels(coordinator, devices, link.get()),
      writesVariables(
          std::ranges::any_of(file.arguments, &pdx::Parameter::isWritten)) {}

Runner::~Runner() = default;

Result<std::unique_ptr<Runner>>
Runner::create(const pdx::File &file, std::span<const DeviceRef> devices,
               Arenas &arenas, PreparedStore &store,
               std::span<const pdev_entry_point_t> entryPoints,
               const Manifest &manifest) {
  std::vector<size_t> positions(devices.size());
  std::vector<std::vector<Task::Backup>> backups(devices.size());
  for (const pdx::Parameter &argument : file.arguments)
    for (const pdx::Component &piece : argument.components)
      if (size_t position = positions[piece.device]++; argument.needsBackup())
        backups[piece.device].push_back(
            {position, 0, *piece.type.getByteSize()});

  std::vector<size_t> firstPreparations = {file.programs.size()};
  for (const pdx::Program &program : file.programs)
    firstPreparations.push_back(firstPreparations.back() +
                                program.preparations.size());

  std::unique_ptr<Runner> runner(new Runner(file, devices, manifest));
  std::map<const Device *, size_t> repeats;
  for (size_t i = 0; i < devices.size(); ++i) {
    std::optional<uint32_t> program = file.devices[i].program;
    if (devices[i]->isRemote())
      runner->coordinator.markRemote(i);
    if (!program || devices[i]->isRemote())
      continue;
    Task &task = *runner->tasks.emplace_back(
        std::make_unique<Task>(*runner, i, entryPoints[*program], *devices[i]));
    if (const auto &preparations = file.programs[*program].preparations;
        !preparations.empty())
      task.prepared.emplace(store, devices[i], preparations,
                            entryPoints.subspan(firstPreparations[*program]));
    size_t bytes = file.programs[*program].arenaBytes;
    task.backups = std::move(backups[i]);
    for (Task::Backup &backup : task.backups) {
      backup.offset = (bytes + PDEV_BUFFER_ALIGNMENT - 1) /
                      PDEV_BUFFER_ALIGNMENT * PDEV_BUFFER_ALIGNMENT;
      bytes = backup.offset + backup.bytes;
    }
    if (bytes > 0) {
      task.claim.emplace(arenas, devices[i], repeats[&task.device]++, bytes);
      // A program that does not fit should fail as it is loaded.
      if (Result<Tensor> memory = task.claim->getMemory(); !memory)
        return memory.error();
    }
    Result<void *> loaded =
        devices[i]->load(file.code[file.programs[*program].code]);
    if (!loaded)
      return loaded.error();
    task.device_program = *loaded;
  }
  return runner;
}

Status Runner::takeArenas() {
  for (auto &task : tasks) {
    if (!task->claim)
      continue;
    Result<Tensor> memory = task->claim->getMemory();
    if (!memory)
      return memory.error();
    task->arena = task->arenaStorage.emplace(std::move(*memory)).getData();
  }
  return {};
}

Status Runner::run(std::span<Frame> frames, Threads &threads,
                   Watchdog &watchdog, const Limits &limits, Trace *trace) {
  if (Status status = threads.reserve(tasks.size()); !status)
    return skip(status.error());
  if (Status status = takeArenas(); !status)
    return skip(status.error());
  if (trace) {
    trace->tracks.clear();
    for (auto &task : tasks)
      trace->tracks.push_back({coordinator.getLabel(task->device_index)});
  }
  std::optional<Cancellation::Scope> cancellable;
  cancellable.emplace(limits.cancellation.get(), [this] {
    coordinator.interrupt(Cancellation::getError());
  });
  if (limits.deadline)
    if (Status status = catchOutOfMemory(
            [&] { return watchdog.arm(coordinator, *limits.deadline); });
        !status)
      coordinator.fail(std::move(status));

  if (link)
    link->begin();

  // A store of the same value would still evict it from the workers' caches.
  if (currentFrames != frames.data() || currentTrace != trace) {
    currentFrames = frames.data();
    currentTrace = trace;
  }
  if (writesVariables)
    commitPoint.expect(tasks.size());
  threads.run(
      tasks.size(),
      [](void *self, size_t part, Launcher &launcher, bool maySpin) {
        auto &runner = *static_cast<Runner *>(self);
        Task &task = *runner.tasks[part];
        task.launcher = &launcher;
        task.track =
            runner.currentTrace ? &runner.currentTrace->tracks[part] : nullptr;
        task.maySpin = maySpin;
        task.run(runner.currentFrames[task.device_index]);
      },
      this);

  if (link && !inCluster)
    inCluster = finishInCluster(frames);
  cancellable.reset();
  if (limits.deadline)
    watchdog.disarm();
  if (writesVariables && !commitPoint.hasCommitted())
    for (auto &task : tasks)
      if (task->hasBackups)
        task->restore(frames[task->device_index]);
  return finishCall();
}

bool Runner::decide() {
  coordinator.beginVote();
  // The tasks agree on the outcome of every call, so this costs no message.
  try {
    if (link)
      inCluster =
          finishInCluster({currentFrames, coordinator.getDeviceCount()});
  } catch (const std::bad_alloc &) {
    link->mailbox.abortJob("out of memory as the tasks agree on a call");
  }
  if (inCluster ? !*inCluster : coordinator.isCancelled())
    return false;
  coordinator.commit();
  return true;
}

Status Runner::finishCall() {
  collectives.finishCall(/*failed=*/coordinator.isCancelled());
  channels.finishCall();
  Status own = coordinator.finishCall();
  if (!link)
    return own;
  // After the commit, only a fault of a device here can have failed the call.
  Status agreed = *std::exchange(inCluster, std::nullopt);
  return agreed && commitPoint.hasCommitted() ? own : agreed;
}

Status Runner::finishInCluster(std::span<Frame> frames) {
  WireWriter own;
  for (const auto &task : tasks)
    for (uint32_t i = 0;
         !frames.empty() && i < frames[task->device_index].shapes.size(); ++i)
      own.put(task->device_index)
          .put(i)
          .putList(std::span(frames[task->device_index].shapes[i]));
  Result<std::vector<std::string>> all = link->finish(own.bytes);
  if (!all)
    return all.error();
  for (const std::string &shapes : *all) {
    for (WireReader reader(shapes); !reader.rest.empty();) {
      Frame &frame = frames[reader.get<int64_t>()];
      std::vector<int64_t> &shape = frame.shapes[reader.get<uint32_t>()];
      reader.getList(shape);
    }
  }
  return {};
}

Error Runner::skip(Error reason) {
  if (!link)
    return reason;
  coordinator.fail(std::move(reason));
  link->begin();
  inCluster = finishInCluster({});
  return finishCall().error();
}

Allocations &Runner::getAllocations(int device) {
  auto task = std::ranges::lower_bound(
      tasks, device, {}, [](const auto &task) { return task->device_index; });
  return (*task)->allocations;
}

void Runner::freeAllocations() {
  for (auto &task : tasks) {
    task->allocations.clear();
    task->arenaStorage.reset();
  }
}

void Runner::dropBuffers() {
  collectives.dropStages();
  channels.dropQueues();
}
