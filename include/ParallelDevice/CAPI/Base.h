//===- Base.h - Versions, statuses and limits -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These rules hold for the whole C API.
//
// - Arguments are borrowed for the length of the call, unless a comment says
//   otherwise. The caller owns what an `out_` parameter receives, and gives it
//   to the `release` function of its type. It is set to NULL first, so it
//   must not be where an argument is, and stays NULL on failure.
// - What a `get` function returns belongs to the object that it came from.
// - Objects keep alive what they need, so they can be released in any order.
//   Releasing NULL does nothing.
// - Any threads may use an object at the same time, but for releasing it and
//   for setting an op's attributes. No exception leaves a function.
// - A struct that starts with `size` takes its `sizeof` there. Zero is the
//   default of every other field.
// - In the child of a `fork`, the parent's objects give an error, and releasing
//   them does nothing. A new context works.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_CAPI_BASE_H
#define PARALLELDEVICE_CAPI_BASE_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming)

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// clang-format off
#ifdef __cplusplus
#define PDEV_BEGIN_C extern "C" {
#define PDEV_END_C }
#else
#define PDEV_BEGIN_C
#define PDEV_END_C
#endif
// clang-format on

#define PDEV_API __attribute__((visibility("default")))
#define PDEV_CHECKED_API PDEV_API __attribute__((warn_unused_result))

PDEV_BEGIN_C

/// It grows when the API does. Nothing is ever removed or changed.
#define PDEV_API_VERSION 2

/// Those of the library that is loaded: its PDEV_API_VERSION, and its release.
PDEV_API int32_t pdev_get_api_version(void);
PDEV_API const char *pdev_get_version(void);

typedef enum pdev_code_t {
  PDEV_OK = 0,
  PDEV_INVALID_ARGUMENT = 1,
  PDEV_NOT_FOUND = 2,
  PDEV_UNSUPPORTED = 3,
  PDEV_OUT_OF_MEMORY = 4,
  /// A check in the program failed, or its devices disagree.
  PDEV_FAILED_CHECK = 5,
  PDEV_DEADLINE_EXCEEDED = 6,
  PDEV_CANCELLED = 7,
  /// The operating system or a device refused.
  PDEV_SYSTEM = 8
} pdev_code_t;

/// NULL for success. The caller owns any other.
typedef struct pdev_status_t pdev_status_t;

PDEV_API pdev_code_t pdev_status_get_code(const pdev_status_t *status);
PDEV_API const char *pdev_status_get_message(const pdev_status_t *status);
/// `file:line:column` in the program, or empty.
PDEV_API const char *pdev_status_get_location(const pdev_status_t *status);
PDEV_API void pdev_status_release(pdev_status_t *status);

PDEV_API void pdev_string_release(char *text);

/// Ends every call and wait that was given it, and all later ones. It may be
/// released while they run.
typedef struct pdev_cancellation_t pdev_cancellation_t;

PDEV_CHECKED_API pdev_status_t *
pdev_cancellation_create(pdev_cancellation_t **out_cancellation);
/// It takes a lock, so a signal handler must leave this to a thread.
PDEV_API void pdev_cancellation_cancel(pdev_cancellation_t *cancellation);
PDEV_API void pdev_cancellation_release(pdev_cancellation_t *cancellation);

/// What ends a call or a wait early. Pass NULL for nothing.
typedef struct pdev_limits_t {
  size_t size;
  /// From now, so it includes the wait for earlier calls. 0 for none.
  int64_t timeout_ns;
  pdev_cancellation_t *cancellation;
} pdev_limits_t;

PDEV_END_C

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif // PARALLELDEVICE_CAPI_BASE_H
