//===- Result.h - A value or an error, without LLVM -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_RESULT_H
#define PARALLELDEVICE_SUPPORT_RESULT_H

#include <cassert>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace pd {

enum class ErrorCode {
  InvalidArgument,
  NotFound,
  Unsupported,
  OutOfMemory,
  /// A check in the program failed, or its devices disagree.
  FailedCheck,
  DeadlineExceeded,
  Cancelled,
  /// The operating system refused, as with a full disk.
  System,
};

struct Error {
  ErrorCode code = ErrorCode::InvalidArgument;
  /// One line that starts in lower case and has no full stop.
  std::string message;
  /// `file:line:column` in the user's program, or empty.
  std::string location = {};
};

inline Error invalidArgument(std::string message) {
  return {ErrorCode::InvalidArgument, std::move(message)};
}

/// Success, or the error that prevented it. Converts to true on success.
class [[nodiscard]] Status {
public:
  Status() = default;
  Status(Error error) : failure(std::move(error)) {}

  explicit operator bool() const { return !failure; }
  const Error &error() const {
    assert(failure && "a success holds no error");
    return *failure;
  }

private:
  std::optional<Error> failure;
};

/// A `T`, or the error that prevented it. Converts to true on success.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : state(std::move(value)) {}
  Result(Error error) : state(std::move(error)) {}

  explicit operator bool() const { return state.index() == 0; }
  T &operator*() { return *operator->(); }
  const T &operator*() const { return *operator->(); }
  T *operator->() { return std::get_if<T>(&state); }
  const T *operator->() const { return std::get_if<T>(&state); }
  const Error &error() const { return *std::get_if<Error>(&state); }

private:
  std::variant<T, Error> state;
};

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_RESULT_H
