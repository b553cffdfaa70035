//===- Base.cpp - Versions, statuses and limits ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Boundary.h"

#include <cstdlib>

using namespace pd;
using namespace pd::capi;
using namespace pd::runtime;

struct pdev_status_t {
  Error error;
};

/// Reporting it needs no memory.
static pdev_status_t outOfMemory = {{ErrorCode::OutOfMemory, "out of memory"}};

pdev_status_t *capi::getCurrentStatus() noexcept {
  try {
    try {
      throw;
    } catch (Error &error) {
      return new pdev_status_t{std::move(error)};
    } catch (const std::bad_alloc &) {
      return &outOfMemory;
    } catch (const std::exception &error) {
      return new pdev_status_t{{ErrorCode::System, error.what()}};
    } catch (...) {
      return new pdev_status_t{{ErrorCode::System, "a callback threw"}};
    }
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  }
}

void capi::rejectInherited() {
  throw Error{ErrorCode::Unsupported,
              "this was created before a fork, and works only in the parent; "
              "create it again in the child"};
}

Limits capi::useLimits(const pdev_limits_t *given) {
  pdev_limits_t known = useSized(given, "limits");
  if (known.timeout_ns < 0)
    reject("limits.timeout_ns is negative");
  Limits limits;
  if (known.timeout_ns > 0)
    limits.deadline.emplace(std::chrono::nanoseconds(known.timeout_ns));
  if (known.cancellation)
    limits.cancellation = use(known.cancellation, "cancellation").value;
  return limits;
}

int32_t pdev_get_api_version() { return PDEV_API_VERSION; }
const char *pdev_get_version() { return PDEV_VERSION; }

pdev_code_t pdev_status_get_code(const pdev_status_t *status) {
  static_assert(PDEV_INVALID_ARGUMENT == 1 + int(ErrorCode::InvalidArgument) &&
                PDEV_SYSTEM == 1 + int(ErrorCode::System));
  return status ? pdev_code_t(1 + int(status->error.code)) : PDEV_OK;
}

const char *pdev_status_get_message(const pdev_status_t *status) {
  return status ? status->error.message.c_str() : "";
}

const char *pdev_status_get_location(const pdev_status_t *status) {
  return status ? status->error.location.c_str() : "";
}

void pdev_status_release(pdev_status_t *status) {
  if (status != &outOfMemory)
    delete status;
}

void pdev_string_release(char *text) { std::free(text); }

pdev_status_t *pdev_cancellation_create(pdev_cancellation_t **out) {
  return give(out, [] {
    return new pdev_cancellation_t{{}, std::make_shared<Cancellation>()};
  });
}

void pdev_cancellation_cancel(pdev_cancellation_t *cancellation) {
  pdev_status_release(
      guard([&] { use(cancellation, "cancellation").value->cancel(); }));
}

void pdev_cancellation_release(pdev_cancellation_t *cancellation) {
  release(cancellation);
}
