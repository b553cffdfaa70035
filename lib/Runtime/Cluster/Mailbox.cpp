//===- Mailbox.cpp - Messages between tasks, and signs of life ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/Mailbox.h"

#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <cstdio>

using namespace pd;
using namespace pd::runtime;
using namespace std::chrono_literals;

static constexpr int messageTag = 0, beatTag = 1, firstGroupTag = 2,
                     tagCount = 32768;

namespace {
/// A mailbox outlives its cluster until the other tasks have left too, so that
/// releasing a context never waits for them.
struct Registry {
  static Registry &get() {
    static auto *registry = new Registry;
    return *registry;
  }

  std::mutex mutex;
  std::vector<std::shared_ptr<Mailbox>> open;
};
} // namespace

Mailbox::Mailbox(Mpi &mpi, Mpi::Communicator all,
                 std::chrono::nanoseconds patience)
    : mpi(mpi), rank(mpi.getRank(all)), size(mpi.getSize(all)), peers(size),
      all(all), patience(patience) {
  for (int i = 0; i < size; ++i)
    peers[i].name = strCat("rank ", i);
}

std::shared_ptr<Mailbox> Mailbox::open(Mpi &mpi, Mpi::Communicator all,
                                       std::chrono::nanoseconds patience) {
  std::shared_ptr<Mailbox> mailbox(new Mailbox(mpi, all, patience));
  Registry &registry = Registry::get();
  std::lock_guard lock(registry.mutex);
  std::erase_if(registry.open, [](const std::shared_ptr<Mailbox> &other) {
    if (!other->isClosed)
      return false;
    other->thread.join();
    return true;
  });
  try {
    mailbox->thread = std::thread(&Mailbox::serve, mailbox.get());
  } catch (const std::system_error &error) {
    mailbox->abortJob("cannot start a thread: " + error.code().message());
  }
  registry.open.push_back(mailbox);
  return mailbox;
}

void Mailbox::closeAll() {
  Registry &registry = Registry::get();
  std::lock_guard lock(registry.mutex);
  for (const auto &mailbox : registry.open) {
    std::lock_guard own(mailbox->mutex);
    mailbox->leave({});
  }
  for (const auto &mailbox : std::exchange(registry.open, {}))
    mailbox->thread.join();
}

void Mailbox::abortJob(const std::string &reason) const {
  std::fprintf(stderr, "pdev: error: %s; ending the job\n", reason.c_str());
  mpi.abort(all);
  std::_Exit(EXIT_FAILURE);
}

Mpi::Communicator Mailbox::getGroup(uint64_t key, std::span<const int> ranks) {
  std::unique_lock lock(mutex);
  if (auto known = groups.find(key); known != groups.end())
    return known->second;
  lock.unlock();
  Mpi::Communicator group = mpi.createGroup(
      all, ranks, firstGroupTag + key % (tagCount - firstGroupTag));
  lock.lock();
  return groups[key] = group;
}

void Mailbox::post(int to, const std::shared_ptr<const std::string> &message) {
  if (hasLeft)
    return;
  sending.reserve(std::bit_ceil(sending.size() + 1));
  if (Mpi::Request request =
          mpi.send(all, to, messageTag, message->data(), message->size());
      !mpi.test(request))
    sending.emplace_back(request, message);
}

void Mailbox::deliver(int source, Message message) {
  Peer &peer = peers[source];
  Message::Kind kind = message.getHeader().kind;
  peer.waitingCount += kind == Message::Kind::Resynchronize ? 1 : 0;
  if (kind != Message::Kind::Farewell)
    return (kind >= Message::Kind::Host ? peer.forHost : peer.forCalls)
        .push_back(std::move(message));
  Status reason = message.read().getStatus();
  peer.farewell =
      reason ? Error{ErrorCode::Cancelled, peer.name + " has left the cluster"}
             : reason.error();
}

bool Mailbox::poll() {
  if (isClosed)
    return false;
  std::erase_if(sending, [&](auto &entry) { return mpi.test(entry.first); });
  try {
    if (std::optional<Mpi::Arrival> next = mpi.probe(all, messageTag)) {
      Incoming &entry = incoming.emplace_back(
          Incoming{{}, next->source, {std::string(next->bytes, '\0')}});
      entry.request = mpi.receive(all, next->source, messageTag,
                                  entry.message.bytes.data(), next->bytes);
    }
    if (incoming.empty() || !mpi.test(incoming.front().request))
      return false;
    deliver(incoming.front().source, std::move(incoming.front().message));
  } catch (const std::bad_alloc &) {
    abortJob("out of memory for what another task has sent");
  }
  incoming.pop_front();
  return true;
}

void Mailbox::leave(const Status &reason) {
  WireWriter message;
  message.put(Message::Header{Message::Kind::Farewell}).putStatus(reason);
  auto shared = std::make_shared<std::string>(std::move(message.bytes));
  for (int to = 0; to < size; ++to)
    if (to != rank)
      post(to, shared);
  if (!std::exchange(hasLeft, true))
    peers[rank].farewell =
        Error{ErrorCode::Cancelled, "this task has left the cluster"};
}

/// Each task watches the one before it.
void Mailbox::exchangeBeats(std::chrono::nanoseconds elapsed) {
  if (size == 1)
    return;
  sinceBeat += elapsed;
  silence += elapsed;
  // The next task may be more impatient than this one.
  if (sinceBeat > 250ms) {
    sinceBeat = {};
    Mpi::Request request =
        mpi.send(all, (rank + 1) % size, beatTag, nullptr, 0);
    std::lock_guard lock(mutex);
    sending.emplace_back(request, nullptr);
  }
  int watched = (rank + size - 1) % size;
  for (; mpi.probe(all, beatTag); silence = {})
    mpi.wait(mpi.receive(all, watched, beatTag, nullptr, 0));
  if (silence > patience) {
    std::lock_guard lock(mutex);
    abortJob(strCat(peers[watched].name, " has given no sign of life for ",
                    patience / 1s, " s"));
  }
}

void Mailbox::releaseGroups() {
  for (auto [key, group] : groups)
    mpi.release(group);
  // A late sign of life must not reach a communicator that reuses this one's
  // place, so `all` stays until MPI ends.
  isClosed = true;
}

void Mailbox::serve() {
  using Clock = std::chrono::steady_clock;
  uint64_t callsSeen = 0;
  for (Clock::time_point last = Clock::now();;) {
    // If the whole job is suspended, that is nobody's silence.
    Clock::time_point now = Clock::now();
    exchangeBeats(std::min<std::chrono::nanoseconds>(
        now - std::exchange(last, now), 200ms));

    std::unique_lock lock(mutex);
    while (poll()) {
    }
    if (onTick)
      onTick();
    bool isBusy = isSending() || !incoming.empty();
    if (!isBusy && std::ranges::all_of(peers, [](const Peer &peer) {
          return peer.farewell.has_value();
        }))
      return releaseGroups();
    bool isActive =
        std::exchange(callsSeen, callCount) != callCount || onTick || hasLeft;
    lock.unlock();
    std::this_thread::sleep_for(isBusy ? 100us : isActive ? 1ms : 10ms);
  }
}
