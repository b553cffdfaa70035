//===- DeviceName.h - TensorFlow's device names ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_DEVICENAME_H
#define PARALLELDEVICE_SUPPORT_DEVICENAME_H

#include "ParallelDevice/Support/Result.h"

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace pd {

/// The most devices that one program or mesh may have.
inline constexpr int maxDeviceCount = 4096;

/// `/job:J/replica:R/task:T/device:TYPE:N`. A field that is absent or `*` is
/// unset, and matches anything.
struct DeviceName {
  std::optional<std::string> job;
  std::optional<int> replica;
  std::optional<int> task;
  /// Always in upper case.
  std::optional<std::string> type;
  std::optional<int> index;

  /// Also reads `/cpu:0`, `CPU:0` and `/physical_device:GPU:0`. The empty
  /// string sets no field.
  static Result<DeviceName> parse(std::string_view text);

  /// The canonical form: the fields that are set, in the order above.
  std::string str() const;

  /// `CPU:0` for a device of this process, else the canonical form.
  std::string shortStr() const;

  bool isComplete() const;
  /// Whether it may be private to this process, and not of a cluster's task.
  bool isLocal() const;

  /// Takes the unset fields from those of the first local device,
  /// `/job:localhost/replica:0/task:0/device:CPU:0`.
  DeviceName completed() const;

  /// Whether `device` has every field that is set here.
  bool matches(const DeviceName &device) const;

  /// The name with the fields of both, unless they contradict each other.
  Result<DeviceName> merge(const DeviceName &other) const;

  /// The order of ranks in a keyed collective.
  auto operator<=>(const DeviceName &) const = default;
};

/// Fails, and says what exists, unless `name` is of a built-in type. Whether
/// its task or its GPU is there, only the runtime can tell.
Status checkDeviceExists(const DeviceName &name);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_DEVICENAME_H
