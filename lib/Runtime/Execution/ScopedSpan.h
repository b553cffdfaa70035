//===- ScopedSpan.h - Records a span of a trace ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_RUNTIME_EXECUTION_SCOPEDSPAN_H
#define PARALLELDEVICE_LIB_RUNTIME_EXECUTION_SCOPEDSPAN_H

#include "ParallelDevice/Runtime/Execution/Trace.h"

namespace pd::runtime {

/// Adds its lifetime to a track, unless that is null.
class ScopedSpan {
public:
  ScopedSpan(Trace::Track *track, const char *category, std::string_view name,
             const char *location, std::optional<int64_t> microbatch = {})
      : track(track) {
    if (track)
      span = {category, name, location, Trace::Clock::now(), {}, microbatch};
  }
  ScopedSpan(const ScopedSpan &) = delete;
  ScopedSpan &operator=(const ScopedSpan &) = delete;
  ~ScopedSpan() {
    if (!track)
      return;
    span.end = Trace::Clock::now();
    track->add(span);
  }

private:
  Trace::Track *track;
  Trace::Span span = {};
};

} // namespace pd::runtime

#endif // PARALLELDEVICE_LIB_RUNTIME_EXECUTION_SCOPEDSPAN_H
