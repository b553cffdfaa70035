//===- CallLink.cpp - One task's side of a call that spans tasks ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/CallLink.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <numeric>

using namespace pd;
using namespace pd::runtime;

using Kind = Message::Kind;

static Error inDifferentCalls() {
  return invalidArgument("the tasks are calling different programs");
}

CallLink::CallLink(Cluster &cluster, CallCoordinator &coordinator,
                   const Manifest &given)
    : cluster(cluster), mailbox(cluster.getMailbox()), coordinator(coordinator),
      manifest(Cluster::encode(given)), program(checksum(manifest)),
      allRanks(mailbox.size), peers(mailbox.size) {
  std::iota(allRanks.begin(), allRanks.end(), 0);
}

void CallLink::begin() {
  std::lock_guard lock(mailbox.mutex);
  ++mailbox.callCount;
  counts.sent.assign(peers.size(), 0);
  counts.received.assign(peers.size(), 0);
  for (Peer &peer : peers) {
    peer.hasAborted = peer.hasEnded = false;
    peer.waits = {};
  }
  idleTicks = 0;
  mailbox.onTick = [this] {
    dispatch();
    if (Status status = catchOutOfMemory([&] { return reportIfIdle(); });
        !status)
      coordinator.fail(std::move(status));
    announceFailure();
  };
  dispatch();
}

WireWriter CallLink::startMessage(Kind kind) const {
  WireWriter message;
  message.bytes.reserve(240);
  message.put(Message::Header{kind, mailbox.callCount, program});
  return message;
}

void CallLink::postLocked(std::span<const int> ranks, WireWriter message) {
  auto shared = std::make_shared<const std::string>(std::move(message.bytes));
  for (int rank : ranks)
    if (rank != mailbox.rank)
      mailbox.post(rank, shared);
}

bool CallLink::post(std::span<const int> ranks, WireWriter message) {
  std::lock_guard lock(mailbox.mutex);
  if (coordinator.isCancelled())
    return false;
  postLocked(ranks, std::move(message));
  for (int rank : ranks)
    counts.sent[rank] += rank != mailbox.rank ? 1 : 0;
  return true;
}

CallLink::Inbox &CallLink::getInbox(uint64_t set, int rank) {
  std::lock_guard lock(mailbox.mutex);
  return inboxes[{set, rank}];
}

Message CallLink::take(Inbox &inbox) {
  std::lock_guard lock(mailbox.mutex);
  Message message = std::move(inbox.messages.front());
  inbox.messages.pop_front();
  --inbox.count;
  return message;
}

bool CallLink::poll() {
  std::unique_lock lock(mailbox.mutex, std::try_to_lock);
  if (!lock)
    return false;
  mailbox.poll();
  dispatch();
  announceFailure();
  return true;
}

void CallLink::announceFailure() {
  if (!coordinator.isCancelled() ||
      peers[mailbox.rank].hasAborted.exchange(true))
    return;
  WireWriter message = startMessage(Kind::Abort);
  message.putStatus(cluster.addTask(coordinator.getOutcome().error()));
  postLocked(allRanks, std::move(message));
}

Status CallLink::dispatch(int rank, Message &message) {
  Peer &peer = peers[rank];
  Message::Header header = message.getHeader();
  WireReader reader = message.read();
  if (header.kind == Kind::Abort) {
    coordinator.fail(reader.getStatus());
    peer.hasAborted = true;
  } else if (header.kind == Kind::End) {
    peer.outcome = reader.getStatus();
    peer.manifest = reader.getText();
    peer.results = reader.rest;
    peer.program = header.program;
    counts.received[rank] = -1;
    peer.hasEnded = true;
    if (!peer.outcome)
      return peer.outcome;
  }
  if (header.program != program)
    return inDifferentCalls();
  if (header.kind == Kind::Idle) {
    peer.waits = reader.getStatus();
    reader.getList(peer.counts.sent);
    reader.getList(peer.counts.received);
  }
  if (header.kind > Kind::Value)
    return {};

  ++counts.received[rank];
  if (header.kind != Kind::Participants)
    return (header.kind == Kind::Claim ? onClaim : onValue)(reader);
  Inbox &inbox = inboxes[{reader.get<uint64_t>(), rank}];
  inbox.messages.push_back(std::move(message));
  ++inbox.count;
  return {};
}

void CallLink::dispatch() {
  bool hasNews = false;
  for (int rank : allRanks) {
    Mailbox::Peer &sender = mailbox.peers[rank];
    // Those of the next call wait, and a late failure of the last one is
    // dropped.
    for (auto &messages = sender.forCalls; !messages.empty();
         messages.pop_front()) {
      uint64_t call = messages.front().getHeader().call;
      if (call > mailbox.callCount)
        break;
      hasNews = true;
      if (call == mailbox.callCount)
        if (Status status = catchOutOfMemory(
                [&] { return dispatch(rank, messages.front()); });
            !status)
          coordinator.fail(std::move(status));
    }
    Peer &peer = peers[rank];
    const std::optional<Error> &farewell =
        mailbox.peers[mailbox.hasLeft ? mailbox.rank : rank].farewell;
    if ((!farewell && sender.waitingCount == 0) || peer.hasEnded ||
        rank == mailbox.rank)
      continue;
    coordinator.fail(peer.outcome = farewell ? *farewell : sender.hasGoneOn());
    peer.program = program;
    peer.manifest.clear();
    hasNews = peer.hasEnded = true;
  }
  if (hasNews)
    coordinator.wakeAll();
}

Status CallLink::reportIfIdle() {
  // Most waits are over by then, and cost no report.
  constexpr int quietTicks = 30;
  Peer &self = peers[mailbox.rank];
  Status waits = self.hasEnded ? Status() : coordinator.describeIfIdle();
  idleTicks = waits ? 0 : std::min(idleTicks + 1, quietTicks);
  if (idleTicks < quietTicks)
    return {};
  if (self.waits || self.counts != counts) {
    self.waits = waits;
    self.counts = counts;
    WireWriter message = startMessage(Kind::Idle);
    message.putStatus(waits)
        .putList(std::span(counts.sent))
        .putList(std::span(counts.received));
    postLocked(allRanks, std::move(message));
  }
  return findDeadlock();
}

Status CallLink::findDeadlock() const {
  if (std::ranges::any_of(
          peers, [](const Peer &peer) { return !peer.hasEnded && peer.waits; }))
    return {};
  std::vector<std::string> parts;
  std::string location;
  for (int to : allRanks) {
    const Peer &peer = peers[to];
    if (peer.hasEnded) {
      parts.push_back(mailbox.peers[to].name + " has returned");
      continue;
    }
    for (int from : allRanks)
      if (peer.counts.received[from] !=
          (peers[from].hasEnded ? -1 : peers[from].counts.sent[to]))
        return {};
    parts.push_back(peer.waits.error().message);
    location = location.empty() ? peer.waits.error().location : location;
  }
  return failedCheck(location.c_str(), "deadlock: " + abridge(parts, "; "));
}

Status CallLink::getOutcome() const {
  if (std::ranges::any_of(
          peers, [&](const Peer &peer) { return peer.program != program; })) {
    std::vector<std::string> all(peers.size());
    std::ranges::transform(peers, all.begin(), &Peer::manifest);
    Status status = cluster.compare(all);
    return status ? inDifferentCalls() : status;
  }
  auto failed = std::ranges::find_if(
      peers, [](const Peer &peer) { return !peer.outcome; });
  return failed == peers.end() ? Status() : failed->outcome;
}

Result<std::vector<std::string>> CallLink::finish(std::string_view results) {
  std::unique_lock lock(mailbox.mutex);
  Peer &self = peers[mailbox.rank];
  Status own = coordinator.getOutcome();
  self.outcome = own ? own : cluster.addTask(own.error());
  self.manifest = std::exchange(hasRun, true) && own ? "" : manifest;
  self.results = results;
  self.program = program;
  self.hasEnded = true;
  WireWriter message = startMessage(Kind::End);
  message.putStatus(self.outcome).putText(self.manifest).bytes.append(results);
  postLocked(allRanks, std::move(message));

  lock.unlock();
  auto allHaveEnded = [&] {
    return std::ranges::all_of(
        peers, [](const Peer &peer) { return peer.hasEnded.load(); });
  };
  pollUntil([&] { return allHaveEnded() || (poll() && allHaveEnded()); });
  lock.lock();
  mailbox.onTick = nullptr;
  if (Status status = getOutcome(); !status) {
    ++mailbox.failureCount;
    for (auto &[key, inbox] : inboxes) {
      inbox.messages.clear();
      inbox.count = 0;
    }
    return status.error();
  }
  std::vector<std::string> all(peers.size());
  std::ranges::transform(peers, all.begin(), &Peer::results);
  return all;
}
