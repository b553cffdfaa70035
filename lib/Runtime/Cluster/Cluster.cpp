//===- Cluster.cpp - The processes of one job -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Cluster/Cluster.h"

#include "Cluster/ClusterSpec.h"
#include "Cluster/Mailbox.h"
#include "Devices/CPU/CpuDevice.h"
#include "Devices/GPU/GpuDevice.h"
#include "ParallelDevice/Runtime/Core/Host.h"
#include "ParallelDevice/Support/Strings.h"
#include "Threading/ThreadTeam.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstring>
#include <unistd.h>

using namespace pd;
using namespace pd::runtime;

bool Cluster::isLaunched() {
  return std::ranges::any_of(
      std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "PMI_FD"},
      [](const char *name) { return std::getenv(name) != nullptr; });
}

/// The first of these variables that holds a number, or 0.
static int readFirst(std::initializer_list<const char *> names) {
  for (const char *name : names)
    if (const char *text = std::getenv(name))
      if (int number = 0;
          std::from_chars(text, text + std::strlen(text), number).ec ==
          std::errc())
        return number;
  return 0;
}

static int getLaunchedRank() {
  return readFirst({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"});
}

/// How many processes the launcher has started, or 0 if it does not say.
/// Slurm's comes last: under an mpirun that runs in Slurm, it counts daemons.
static int getLaunchedCount() {
  return readFirst({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE",
                    "SLURM_STEP_NUM_TASKS"});
}

/// An MPI that does not know the launcher makes each process a world of its
/// own.
static Status checkWorld(int size, int launchedCount, int launchedRank) {
  if (launchedCount > 0 ? size == launchedCount : launchedRank < size)
    return {};
  return Error{
      ErrorCode::Unsupported,
      strCat(
          "the launcher has started ", launchedCount > 0 ? "" : "at least ",
          countOf(launchedCount > 0 ? launchedCount : launchedRank + 1, "rank"),
          ", but MPI sees ", size,
          "; use the mpirun of the MPI that libpdev_mpi.so was built for, "
          "or name another build in PDEV_MPI_BACK_END")};
}

Cluster::Cluster(std::shared_ptr<Mailbox> given)
    : mailbox(std::move(given)), rank(mailbox->rank), tasks(mailbox->size),
      hostDevice(*createCpuDevice(DeviceName().completed())) {}

Result<std::shared_ptr<Cluster>> Cluster::join(const ClusterOptions &options,
                                               int cpuDeviceCount) {
  if (!options.communicator && !isLaunched())
    return Error{ErrorCode::NotFound,
                 "there is no cluster; start the program with mpirun or srun"};
  static const pid_t owner = getpid();
  if (owner != getpid())
    return invalidArgument("the child of a fork cannot join a cluster");
  // Starting MPI may change the variables.
  static const int launchedCount = getLaunchedCount(),
                   launchedRank = getLaunchedRank();
  Result<Mpi *> mpi = Mpi::load(Mailbox::closeAll);
  if (!mpi)
    return mpi.error();
  std::optional<Mpi::Communicator> all =
      (*mpi)->duplicate(options.communicator);
  if (!all)
    return invalidArgument("the communicator is null, or joins two groups");
  if (Status status =
          options.communicator
              ? Status()
              : checkWorld((*mpi)->getSize(*all), launchedCount, launchedRank);
      !status) {
    (*mpi)->release(*all);
    return status.error();
  }
  std::shared_ptr<Cluster> cluster(new Cluster(
      Mailbox::open(**mpi, *all,
                    std::max<std::chrono::nanoseconds>(
                        options.patience, std::chrono::seconds(2)))));
  const char *config = std::getenv("TF_CONFIG");
  Status status = cluster->introduce(
      options.description.empty() && config ? config : options.description,
      cpuDeviceCount);
  if (status)
    return cluster;
  cluster->leave(status);
  return status.error();
}

Status Cluster::introduce(const std::string &description, int cpuDeviceCount) {
  Result<ClusterSpec> spec = ClusterSpec::parse(description);
  if (!spec)
    return spec.error();
  if (Status status = agree({{"the release", PDEV_VERSION},
                             {"the cluster's jobs", quote(spec->str())}});
      !status)
    return status;

  std::array<char, HOST_NAME_MAX + 1> host = {};
  gethostname(host.data(), HOST_NAME_MAX);
  std::vector<int> cpus = getAllowedCpus();
  WireWriter own;
  own.putText(spec->claim)
      .put(cpuDeviceCount)
      .put<int>(getUsableCoreCount())
      .put(GpuFactory::count())
      .putText(host.data())
      .putList(std::span(cpus));
  Result<std::vector<std::string>> all = allGather({own.bytes});
  if (!all)
    return all.error();
  std::vector<std::string> claims;
  for (Task &task : tasks) {
    WireReader reader((*all)[claims.size()]);
    claims.emplace_back(reader.getText());
    task = {{},
            reader.get<int>(),
            reader.get<int>(),
            reader.get<int>(),
            std::string(reader.getText())};
    reader.getList(task.cpus);
  }
  auto haveSameCores = [](const Task &a, const Task &b) {
    return a.host == b.host && a.cpus == b.cpus;
  };
  for (Task &task : tasks) {
    int rivals = std::ranges::count_if(
        tasks, [&](const Task &other) { return haveSameCores(task, other); });
    task.listedCpuCount = task.cpuDeviceCount
                              ? task.cpuDeviceCount
                              : std::max(task.listedCpuCount / rivals, 1);
    if (&task == &tasks[rank])
      shareOfCores = {std::ranges::count_if(tasks.data(), &task,
                                            [&](const Task &other) {
                                              return haveSameCores(task, other);
                                            }),
                      rivals};
  }

  Result<std::vector<DeviceName>> names = spec->assignRanks(claims);
  if (!names)
    return names.error();
  std::lock_guard lock(mailbox->mutex);
  for (size_t i = 0; i < tasks.size(); ++i) {
    tasks[i].name = (*names)[i];
    mailbox->peers[i].name = tasks[i].label = tasks[i].name.str();
  }
  return {};
}

Result<int> Cluster::findRank(const DeviceName &device) const {
  auto unknown = [&](const auto &...parts) {
    return Error{
        ErrorCode::NotFound,
        strCat("unknown device ", quote(device.shortStr()), "; ", parts...)};
  };
  auto task = std::ranges::find_if(
      tasks, [&](const Task &other) { return other.name.matches(device); });
  if (task == tasks.end())
    return unknown("the cluster has ", countOf(tasks.size(), "task"), ", from ",
                   tasks.front().name.str(), " to ", tasks.back().name.str());
  int count = device.type == "GPU" ? task->gpuCount
              : device.type == "CPU" && task->cpuDeviceCount
                  ? task->cpuDeviceCount
                  : maxDeviceCount;
  if (*device.index >= count)
    return unknown("its task has ", countOf(count, *device.type));
  return static_cast<int>(task - tasks.begin());
}

bool Cluster::isFirstOnHost() const {
  return std::ranges::find(tasks, tasks[rank].host, &Task::host) -
             tasks.begin() ==
         rank;
}

Error Cluster::addTask(Error error) const {
  if (error.message.find("/job:") == std::string::npos && tasks[rank].name.job)
    error.message += strCat(" (on ", tasks[rank].name.str(), ')');
  return error;
}

static std::shared_ptr<const std::string>
wrap(const Cluster &cluster, const Result<std::string_view> &bytes) {
  WireWriter message;
  message.put(Message::Header{Message::Kind::Host})
      .putStatus(bytes ? Status() : cluster.addTask(bytes.error()));
  return std::make_shared<std::string>(
      std::move(message.bytes.append(bytes ? *bytes : "")));
}

void Cluster::send(int to, const Result<std::string_view> &bytes) {
  std::shared_ptr<const std::string> message = wrap(*this, bytes);
  {
    std::lock_guard lock(mailbox->mutex);
    mailbox->post(to, message);
  }
  // So that no more than one copy waits here.
  pollUntil([&] {
    std::lock_guard lock(mailbox->mutex);
    mailbox->poll();
    return message.use_count() == 1;
  });
}

Result<std::string> Cluster::receive(int from) {
  Mailbox::Peer &peer = mailbox->peers[from];
  std::optional<Result<Message>> message;
  pollUntil([&] {
    std::lock_guard lock(mailbox->mutex);
    mailbox->poll();
    if (!peer.forHost.empty() &&
        peer.forHost.front().getHeader().kind == Message::Kind::Resynchronize) {
      message = peer.hasGoneOn();
    } else if (!peer.forHost.empty()) {
      message = std::move(peer.forHost.front());
      peer.forHost.pop_front();
    } else if (const auto &farewell =
                   mailbox->peers[mailbox->hasLeft ? rank : from].farewell) {
      message = *farewell;
    }
    return message.has_value();
  });
  if (!*message)
    return message->error();
  WireReader reader = (*message)->read();
  if (Status status = reader.getStatus(); !status)
    return status.error();
  std::string &bytes = (*message)->bytes;
  return std::move(bytes.erase(0, bytes.size() - reader.rest.size()));
}

Result<std::vector<std::string>>
Cluster::allGather(const Result<std::string_view> &bytes) {
  {
    std::shared_ptr<const std::string> message = wrap(*this, bytes);
    std::lock_guard lock(mailbox->mutex);
    for (int to = 0; to < mailbox->size; ++to)
      mailbox->post(to, message);
  }
  // Also after a failure, or its messages would be taken for the next one's.
  std::vector<std::string> all;
  Status first;
  for (int from = 0; from < mailbox->size; ++from) {
    if (Result<std::string> next = receive(from))
      all.push_back(std::move(*next));
    else if (first)
      first = next.error();
  }
  if (!first)
    return first.error();
  return all;
}

Status Cluster::share(const Status &status) {
  auto all = allGather(status ? Result(std::string_view()) : status.error());
  return all ? Status() : all.error();
}

std::string Cluster::encode(const Manifest &manifest) {
  WireWriter writer;
  for (const auto &[name, value] : manifest)
    writer.putText(name).putText(value);
  return writer.bytes;
}

Status Cluster::compare(std::span<const std::string> encoded) const {
  auto getName = [&](const std::string &entry) {
    size_t index = &entry - encoded.data();
    return tasks[index].name.job ? tasks[index].name.str()
                                 : strCat("rank ", index);
  };
  const std::string *first = nullptr;
  for (const std::string &other : encoded) {
    if (!first && !other.empty())
      first = &other;
    if (other.empty() || other == *first)
      continue;
    for (WireReader a(*first), b(other); !a.rest.empty() || !b.rest.empty();) {
      std::string_view name = a.getText(), x = a.getText(),
                       otherName = b.getText(), y = b.getText();
      if (name != otherName || x != y)
        return invalidArgument(
            strCat("the tasks differ in ", name.empty() ? otherName : name,
                   ": ", getName(*first), " has ", x.empty() ? "none" : x,
                   ", and ", getName(other), " has ", y.empty() ? "none" : y));
    }
  }
  return {};
}

Status Cluster::agree(const Manifest &manifest) {
  std::string own = encode(manifest);
  Result<std::vector<std::string>> all = allGather({own});
  return all ? compare(*all) : all.error();
}

Status Cluster::resynchronize() {
  std::unique_lock lock(mailbox->mutex);
  WireWriter writer;
  writer.put(Message::Header{Message::Kind::Resynchronize, mailbox->callCount})
      .put(mailbox->failureCount);
  auto request = std::make_shared<std::string>(std::move(writer.bytes));
  for (int to = 0; to < mailbox->size; ++to)
    mailbox->post(to, request);
  lock.unlock();

  Status status;
  for (Mailbox::Peer &peer : mailbox->peers) {
    pollUntil([&] {
      std::lock_guard polling(mailbox->mutex);
      mailbox->poll();
      return peer.waitingCount > 0 || peer.farewell || mailbox->hasLeft;
    });
    std::lock_guard taking(mailbox->mutex);
    if (peer.waitingCount == 0) {
      status = *(peer.farewell ? peer : mailbox->peers[rank]).farewell;
      continue;
    }
    // What it sent before was for transfers that this task will not make.
    while (peer.forHost.front().getHeader().kind !=
           Message::Kind::Resynchronize)
      peer.forHost.pop_front();
    const Message &other = peer.forHost.front();
    mailbox->callCount = std::max(mailbox->callCount, other.getHeader().call);
    mailbox->failureCount =
        std::max(mailbox->failureCount, other.read().get<uint64_t>());
    peer.forHost.pop_front();
    --peer.waitingCount;
  }
  return status;
}

void Cluster::leave(const Status &reason) {
  std::lock_guard lock(mailbox->mutex);
  mailbox->leave(reason ? reason : addTask(reason.error()));
}
