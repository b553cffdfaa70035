//===- Table.h - The functions that PJRT calls ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_PJRT_TABLE_H
#define PARALLELDEVICE_LIB_PJRT_TABLE_H

#include "Interface.h"
#include "ParallelDevice/Support/Result.h"
#include "ParallelDevice/Support/Strings.h"

#include <exception>
#include <span>
#include <type_traits>

namespace pd::pjrt {

struct Failure {
  const abi::Error_FunctionTable *table;
  int code;
  std::string message;
};

/// Null for a success. The caller owns it.
Failure *toFailure(const Status &status);

inline Error unsupported(std::string message) {
  return {ErrorCode::Unsupported, std::move(message)};
}

template <typename Args, typename Body>
Failure *enter(void *given) noexcept {
  auto &args = *static_cast<Args *>(given);
  try {
    // The given size has no padding at its end.
    if (args.struct_size + alignof(Args) <= sizeof(Args))
      return toFailure(
          unsupported(strCat("the caller's ", Args::title, " is too old")));
    if constexpr (std::is_void_v<decltype(Body()(args))>) {
      Body()(args);
      return nullptr;
    } else {
      return toFailure(Body()(args));
    }
  } catch (const std::bad_alloc &) {
    return toFailure(Error{ErrorCode::OutOfMemory, "out of memory"});
  }
}

/// Fills the slots of one of PJRT's tables.
class Table {
public:
  explicit Table(std::span<abi::Function> slots);
  /// `Body` captures nothing, takes an `Args`, and gives a `Status` or nothing.
  template <typename Args, typename Body>
  void add(Body) {
    slots[Args::slot] = enter<Args, Body>;
  }

private:
  std::span<abi::Function> slots;
};

/// For a result that the callee keeps.
template <typename T, typename Range>
void lend(T *&data, size_t &size, Range &range) {
  data = range.data();
  size = range.size();
}

/// For one that the caller frees.
inline void give(const char *&data, size_t &size, std::string *&owner,
                 void (*&deleter)(std::string *), std::string bytes) {
  owner = new std::string(std::move(bytes));
  deleter = [](std::string *own) { delete own; };
  lend(data, size, *owner);
}

// One for each file.
void addBufferCalls(Table &table);
void addClientCalls(Table &table);
void addEventCalls(Table &table);
void addExecuteCalls(Table &table);
void addLayoutCalls(Table &table);
void addProgramCalls(Table &table);
void addShardingCalls(Table &table);

} // namespace pd::pjrt

#endif // PARALLELDEVICE_LIB_PJRT_TABLE_H
