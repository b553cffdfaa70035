//===- Wire.h - Values in the messages between tasks ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// All tasks run one release on one kind of machine, so values keep their own
// layout.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_CLUSTER_WIRE_H
#define PARALLELDEVICE_LIB_RUNTIME_CLUSTER_WIRE_H

#include "ParallelDevice/Support/Result.h"

#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace pd::runtime {

class WireWriter {
public:
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  WireWriter &put(const T &value) {
    bytes.append(reinterpret_cast<const char *>(&value), sizeof(T));
    return *this;
  }
  WireWriter &putText(std::string_view text) {
    put(text.size()).bytes.append(text);
    return *this;
  }
  template <typename T>
  WireWriter &putList(std::span<T> items) {
    return putText(
        {reinterpret_cast<const char *>(items.data()), items.size_bytes()});
  }
  WireWriter &putStatus(const Status &status) {
    if (put(bool(status)); !status)
      put(status.error().code)
          .putText(status.error().message)
          .putText(status.error().location);
    return *this;
  }

  std::string bytes;
};

/// Past the end, it gives zeros.
class WireReader {
public:
  explicit WireReader(std::string_view bytes) : rest(bytes) {}

  template <typename T>
  T get() {
    T value{};
    take(sizeof(T)).copy(reinterpret_cast<char *>(&value), sizeof(T));
    return value;
  }
  std::string_view getText() { return take(get<size_t>()); }
  template <typename T>
  void getList(std::vector<T> &items) {
    std::string_view text = getText();
    items.resize(text.size() / sizeof(T));
    text.copy(reinterpret_cast<char *>(items.data()), items.size() * sizeof(T));
  }
  Status getStatus() {
    if (get<bool>())
      return {};
    return Error{get<ErrorCode>(), std::string(getText()),
                 std::string(getText())};
  }

  std::string_view rest;

private:
  std::string_view take(size_t count) {
    std::string_view head = rest.substr(0, count);
    rest.remove_prefix(head.size());
    return head;
  }
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_CLUSTER_WIRE_H
