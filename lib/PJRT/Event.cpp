//===- Event.cpp - Work that may not have finished ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Event.h"
#include "Hooks.h"

using namespace pd;
using namespace pd::pjrt;

void Completion::finish(Status outcome) {
  std::unique_lock lock(mutex);
  status = std::move(outcome);
  ready = true;
  auto waiting = std::move(callbacks);
  lock.unlock();
  ready.notify_all();
  for (const auto &callback : waiting)
    callback(status);
}

void Completion::onReady(std::function<void(const Status &)> callback) {
  if (std::lock_guard lock(mutex); !ready)
    return callbacks.push_back(std::move(callback));
  callback(status);
}

const CompletionRef &pjrt::getSuccess() {
  // JAX may still ask while the process exits.
  static const auto *success = [] {
    auto *made = new CompletionRef(std::make_shared<Completion>());
    (*made)->finish({});
    return made;
  }();
  return *success;
}

CompletionRef pjrt::getAwaitable(const CompletionRef &completion) {
  if (completion->isReady() || !isInCallback())
    return completion;
  auto refusal = std::make_shared<Completion>();
  refusal->finish(unsupported("a callback cannot wait for an array that its "
                              "own call or a later one computes"));
  return refusal;
}

void pjrt::addEventCalls(Table &table) {
  table.add<abi::Event_Destroy>([](auto &args) { delete args.event; });
  table.add<abi::Event_IsReady>(
      [](auto &args) { args.is_ready = args.event->completion->isReady(); });
  table.add<abi::Event_Error>(
      [](auto &args) { return getAwaitable(args.event->completion)->wait(); });
  table.add<abi::Event_Await>(
      [](auto &args) { return getAwaitable(args.event->completion)->wait(); });
  table.add<abi::Event_OnReady>([](auto &args) {
    getAwaitable(args.event->completion)
        ->onReady([callback = args.callback,
                   argument = args.user_arg](const Status &status) {
          callback(toFailure(status), argument);
        });
  });
}
