//===- Trace.h - The timeline of a call -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_RUNTIME_EXECUTION_TRACE_H
#define PARALLELDEVICE_RUNTIME_EXECUTION_TRACE_H

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace pd::runtime {

/// What each device did in one call. Its names belong to the executable, which
/// must outlive it.
struct Trace {
  using Clock = std::chrono::steady_clock;

  struct Span {
    /// `call`, `microbatch`, `kernel`, `exchange` or `wait`.
    const char *category;
    std::string_view name;
    /// `file:line:column`; it may be null or empty.
    const char *location;
    Clock::time_point start, end;
    std::optional<int64_t> microbatch = {};
  };

  struct Track {
    /// Spans beyond this many are only counted.
    static constexpr size_t maxSpans = 1 << 20;

    void add(const Span &span) noexcept;

    std::string device;
    /// In the order in which they ended.
    std::vector<Span> spans = {};
    size_t dropped = 0;
  };

  /// In Chrome's trace format, which Perfetto opens too.
  std::string toJson() const;

  std::vector<Track> tracks;
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_RUNTIME_EXECUTION_TRACE_H
