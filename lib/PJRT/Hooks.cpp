//===- Hooks.cpp - What the package's Python reaches past JAX -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Hooks.h"

#include "Client.h"

#include <set>

using namespace pd;
using namespace pd::pjrt;

/// Gives null, or a message that lasts until this thread calls it again.
using HostCallback = const char *(*)(int64_t id, void *const *tensors);

namespace {
struct Hooks {
  /// JAX may still destroy its objects while the process exits.
  static Hooks &get() {
    static auto *hooks = new Hooks;
    return *hooks;
  }

  std::atomic<HostCallback> callback = nullptr;
  std::mutex clientMutex, heldMutex;
  std::set<Client *> clients;
  std::multiset<int64_t> held;
};
} // namespace

static thread_local bool callbackIsRunning = false;

bool pjrt::isInCallback() { return callbackIsRunning; }

Status pjrt::runCallback(int64_t id, std::span<void *const> tensors) {
  HostCallback callback = Hooks::get().callback;
  callbackIsRunning = true;
  const char *problem = callback ? callback(id, tensors.data())
                                 : "callbacks need the pdev package";
  callbackIsRunning = false;
  return problem ? Error{ErrorCode::FailedCheck, problem} : Status();
}

std::shared_ptr<void> pjrt::holdCallbacks(std::span<const int64_t> ids) {
  Hooks &hooks = Hooks::get();
  std::lock_guard lock(hooks.heldMutex);
  hooks.held.insert(ids.begin(), ids.end());
  return {nullptr, [&hooks, ids = std::vector(ids.begin(), ids.end())](void *) {
            std::lock_guard lock(hooks.heldMutex);
            for (int64_t id : ids)
              hooks.held.extract(id);
          }};
}

void pjrt::addClient(Client &client) {
  std::lock_guard lock(Hooks::get().clientMutex);
  Hooks::get().clients.insert(&client);
}

void pjrt::removeClient(Client &client) {
  std::lock_guard lock(Hooks::get().clientMutex);
  Hooks::get().clients.erase(&client);
}

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {
void pdev_pjrt_set_callback(HostCallback callback) {
  Hooks::get().callback = callback;
}

int pdev_pjrt_holds_callback(int64_t id) {
  std::lock_guard lock(Hooks::get().heldMutex);
  return Hooks::get().held.contains(id);
}

void pdev_pjrt_cancel() {
  std::lock_guard lock(Hooks::get().clientMutex);
  for (Client *client : Hooks::get().clients)
    client->cancel();
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
