//===- Boundary.h - What every function of the C API needs ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Inside this library, a failure is thrown as a `pd::Error`, and `guard` turns
// it into a status.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_CAPI_BOUNDARY_H
#define PARALLELDEVICE_LIB_CAPI_BOUNDARY_H

#include "ParallelDevice/Runtime/Core/Host.h"
#include "ParallelDevice/Runtime/Eager/Op.h"
#include "ParallelDevice/Support/Strings.h"
#include "ParallelDevice/pdev.h"

#include <algorithm>
#include <cstring>

namespace pd::capi {

struct Object {
  bool isInherited() const { return forkCount != runtime::getForkCount(); }

  uint64_t forkCount = runtime::getForkCount();
};

} // namespace pd::capi

// NOLINTBEGIN(readability-identifier-naming)
struct pdev_cancellation_t : pd::capi::Object {
  std::shared_ptr<pd::runtime::Cancellation> value;
};
struct pdev_context_t : pd::capi::Object {
  pd::runtime::Context value;
  /// Not in the context itself, which its functions keep alive.
  std::shared_ptr<pd::runtime::OpRunner> ops;
};
struct pdev_tensor_t : pd::capi::Object {
  pd::runtime::Handle value;
};
// NOLINTEND(readability-identifier-naming)

namespace pd::capi {

/// For the exception that is being handled.
pdev_status_t *getCurrentStatus() noexcept;

template <typename Body>
pdev_status_t *guard(const Body &body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return getCurrentStatus();
  }
}

template <typename... Parts>
[[noreturn]] void reject(const Parts &...parts) {
  throw invalidArgument(strCat(parts...));
}
[[noreturn]] void rejectInherited();

inline void check(const Status &status) {
  if (!status)
    throw Error(status.error());
}

template <typename T>
T take(Result<T> result) {
  if (!result)
    throw Error(result.error());
  return std::move(*result);
}

/// Checks a pointer that the caller gave for the parameter `name`.
template <typename T>
T &use(T *pointer, const char *name) {
  if (!pointer)
    reject(name, " is NULL");
  if constexpr (std::is_base_of_v<Object, T>)
    if (pointer->isInherited())
      rejectInherited();
  return *pointer;
}

template <typename T>
std::span<T> use(T *items, size_t count, const char *name) {
  return {count ? &use<T>(items, name) : nullptr, count};
}

const runtime::LogicalDevice &useDevice(const pdev_device_t *device);
std::vector<runtime::Handle> useTensors(pdev_tensor_t *const *tensors,
                                        size_t count);
runtime::Limits useLimits(const pdev_limits_t *limits);
ElementType useElementType(const pdev_element_type_t &type);

/// Reads a struct that starts with its size, which may be from another release.
template <typename T>
T useSized(const T *given, const char *name) {
  T known = {};
  if (!given)
    return known;
  if (given->size < sizeof(given->size))
    reject(name, ".size must be the size of the struct");
  const auto *bytes = reinterpret_cast<const char *>(given);
  if (given->size > sizeof(T) &&
      std::any_of(bytes + sizeof(T), bytes + given->size, std::identity()))
    throw Error{ErrorCode::Unsupported,
                strCat(name, " sets a field that version ", PDEV_API_VERSION,
                       " of the API does not have")};
  std::memcpy(&known, given, std::min(given->size, sizeof(T)));
  return known;
}

/// Clears `*out`, and then sets it to what `make` returns.
template <typename T, typename Make>
pdev_status_t *give(T **out, const Make &make) noexcept {
  return guard([&] {
    use(out, "the output") = nullptr;
    *out = make();
  });
}

template <typename Make>
pdev_status_t *giveTensor(pdev_tensor_t **out, const Make &make) noexcept {
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `give` catches it.
  return give(out, [&] { return new pdev_tensor_t{{}, take(make())}; });
}

/// For `pdev_string_release`.
char *copyString(const std::string &text);

/// Sets all of `out`, or none.
void giveTensors(std::vector<runtime::Handle> values,
                 std::span<pdev_tensor_t *> out);

/// An inherited object has lost its threads, and its locks may be held.
template <typename T>
void release(T *object) noexcept {
  if (object && !object->isInherited())
    delete object;
}

inline const pdev_device_t *wrap(const runtime::LogicalDevice *device) {
  return reinterpret_cast<const pdev_device_t *>(device);
}
inline const runtime::LogicalDevice *unwrap(const pdev_device_t *device) {
  return reinterpret_cast<const runtime::LogicalDevice *>(device);
}

/// Unknown where `types` differ.
pdev_shape_t getCommonShape(std::span<const TensorSpec> types);

} // namespace pd::capi

#endif // PARALLELDEVICE_LIB_CAPI_BOUNDARY_H
