//===- CallLink.cpp - One task's side of a call that spans tasks ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/CallLink.h"

#include "OutOfMemory.h"
#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <numeric>

using namespace pd;
using namespace pd::runtime;

using Kind = Letter::Kind;

static Error inDifferentCalls() {
  return invalidArgument("the tasks are calling different programs");
}

CallLink::CallLink(Cluster &cluster, Monitor &monitor, const Facts &given)
    : cluster(cluster), mailbox(cluster.getMailbox()), monitor(monitor),
      facts(Cluster::encode(given)), program(checksum(facts)),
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
      monitor.fail(std::move(status));
    announceFailure();
  };
  dispatch();
}

WireWriter CallLink::startLetter(Kind kind) const {
  WireWriter letter;
  letter.bytes.reserve(240);
  letter.put(Letter::Header{kind, mailbox.callCount, program});
  return letter;
}

void CallLink::postLocked(std::span<const int> ranks, WireWriter letter) {
  auto shared = std::make_shared<const std::string>(std::move(letter.bytes));
  for (int rank : ranks)
    if (rank != mailbox.rank)
      mailbox.post(rank, shared);
}

bool CallLink::post(std::span<const int> ranks, WireWriter letter) {
  std::lock_guard lock(mailbox.mutex);
  if (monitor.isCancelled())
    return false;
  postLocked(ranks, std::move(letter));
  for (int rank : ranks)
    counts.sent[rank] += rank != mailbox.rank ? 1 : 0;
  return true;
}

CallLink::Inbox &CallLink::getInbox(uint64_t set, int rank) {
  std::lock_guard lock(mailbox.mutex);
  return inboxes[{set, rank}];
}

Letter CallLink::take(Inbox &inbox) {
  std::lock_guard lock(mailbox.mutex);
  Letter letter = std::move(inbox.letters.front());
  inbox.letters.pop_front();
  --inbox.count;
  return letter;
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
  if (!monitor.isCancelled() || peers[mailbox.rank].hasAborted.exchange(true))
    return;
  WireWriter letter = startLetter(Kind::Abort);
  letter.putStatus(cluster.addTask(monitor.getOutcome().error()));
  postLocked(allRanks, std::move(letter));
}

Status CallLink::dispatch(int rank, Letter &letter) {
  Peer &peer = peers[rank];
  Letter::Header header = letter.getHeader();
  WireReader reader = letter.read();
  if (header.kind == Kind::Abort) {
    monitor.fail(reader.getStatus());
    peer.hasAborted = true;
  } else if (header.kind == Kind::End) {
    peer.outcome = reader.getStatus();
    peer.facts = reader.getText();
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
  if (header.kind != Kind::Offers)
    return (header.kind == Kind::Claim ? onClaim : onValue)(reader);
  Inbox &inbox = inboxes[{reader.get<uint64_t>(), rank}];
  inbox.letters.push_back(std::move(letter));
  ++inbox.count;
  return {};
}

void CallLink::dispatch() {
  bool hasNews = false;
  for (int rank : allRanks) {
    Mailbox::Peer &sender = mailbox.peers[rank];
    // Those of the next call wait, and a late failure of the last one is
    // dropped.
    for (auto &letters = sender.forCalls; !letters.empty();
         letters.pop_front()) {
      uint64_t call = letters.front().getHeader().call;
      if (call > mailbox.callCount)
        break;
      hasNews = true;
      if (call == mailbox.callCount)
        if (Status status = catchOutOfMemory(
                [&] { return dispatch(rank, letters.front()); });
            !status)
          monitor.fail(std::move(status));
    }
    Peer &peer = peers[rank];
    const std::optional<Error> &farewell =
        mailbox.peers[mailbox.hasLeft ? mailbox.rank : rank].farewell;
    if (!farewell || peer.hasEnded || rank == mailbox.rank)
      continue;
    monitor.fail(peer.outcome = *farewell);
    peer.program = program;
    peer.facts.clear();
    hasNews = peer.hasEnded = true;
  }
  if (hasNews)
    monitor.wakeAll();
}

Status CallLink::reportIfIdle() {
  // Most waits are over by then, and cost no report.
  constexpr int quietTicks = 30;
  Peer &self = peers[mailbox.rank];
  Status waits = self.hasEnded ? Status() : monitor.describeIfIdle();
  idleTicks = waits ? 0 : std::min(idleTicks + 1, quietTicks);
  if (idleTicks < quietTicks)
    return {};
  if (self.waits || self.counts != counts) {
    self.waits = waits;
    self.counts = counts;
    WireWriter letter = startLetter(Kind::Idle);
    letter.putStatus(waits)
        .putList(std::span(counts.sent))
        .putList(std::span(counts.received));
    postLocked(allRanks, std::move(letter));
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
    std::ranges::transform(peers, all.begin(), &Peer::facts);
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
  Status own = monitor.getOutcome();
  self.outcome = own ? own : cluster.addTask(own.error());
  self.facts = std::exchange(hasRun, true) && own ? "" : facts;
  self.results = results;
  self.program = program;
  self.hasEnded = true;
  WireWriter letter = startLetter(Kind::End);
  letter.putStatus(self.outcome).putText(self.facts).bytes.append(results);
  postLocked(allRanks, std::move(letter));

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
      inbox.letters.clear();
      inbox.count = 0;
    }
    return status.error();
  }
  std::vector<std::string> all(peers.size());
  std::ranges::transform(peers, all.begin(), &Peer::results);
  return all;
}
