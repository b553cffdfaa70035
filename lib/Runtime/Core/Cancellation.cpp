//===- Cancellation.cpp - What ends a call or a wait early ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Core/Cancellation.h"

#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>
#include <charconv>

using namespace pd;
using namespace pd::runtime;

void Cancellation::cancel() {
  std::lock_guard lock(mutex);
  if (cancelled.exchange(true))
    return;
  for (Scope *scope : scopes)
    scope->callback();
}

Cancellation::Scope::Scope(Cancellation *source, std::function<void()> callback)
    : source(source), callback(std::move(callback)) {
  if (!source)
    return;
  std::lock_guard lock(source->mutex);
  source->scopes.push_back(this);
  if (source->cancelled)
    this->callback();
}

Cancellation::Scope::~Scope() {
  if (!source)
    return;
  std::lock_guard lock(source->mutex);
  std::erase(source->scopes, this);
}

// The bound keeps the sum from overflowing.
Deadline::Deadline(std::chrono::nanoseconds timeout)
    : timeout(std::clamp<std::chrono::nanoseconds>(timeout, {},
                                                   std::chrono::years(100))),
      time(Clock::now() + this->timeout) {}

Error Deadline::getError() const {
  std::array<char, 32> text;
  char *end = std::to_chars(text.data(), text.data() + text.size(),
                            std::chrono::duration<double>(timeout).count(),
                            std::chars_format::general, 6)
                  .ptr;
  return {ErrorCode::DeadlineExceeded,
          strCat("the call exceeded its deadline of ",
                 std::string_view(text.data(), end), " s")};
}

Status Limits::check() const {
  if (cancellation && cancellation->isCancelled())
    return Cancellation::getError();
  if (deadline && Deadline::Clock::now() >= deadline->time)
    return deadline->getError();
  return {};
}
