//===- Trace.cpp - The timeline of a call ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Execution/Trace.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <array>
#include <cstdio>

using namespace pd;
using namespace pd::runtime;

void Trace::Track::add(const Span &span) noexcept {
  auto append = [&] {
    spans.push_back(span);
    return Status();
  };
  if (spans.size() >= maxSpans || !catchOutOfMemory(append))
    ++dropped;
}

/// The length of the UTF-8 sequence of several bytes that `text` starts with,
/// or 0.
static size_t measureSequence(std::string_view text) {
  auto lead = static_cast<unsigned char>(text[0]);
  size_t length = lead > 0xF4    ? 0
                  : lead >= 0xF0 ? 4
                  : lead >= 0xE0 ? 3
                  : lead >= 0xC2 ? 2
                                 : 0;
  bool isWhole = length <= text.size() &&
                 std::ranges::all_of(text.substr(1, length - 1),
                                     [](char c) { return (c & 0xC0) == 0x80; });
  return isWhole ? length : 0;
}

static std::string toJsonString(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    auto byte = static_cast<unsigned char>(text[0]);
    size_t length = byte >= 0x80 ? measureSequence(text)
                                 : byte >= ' ' && byte != '"' && byte != '\\';
    std::array<char, 8> escape;
    std::snprintf(escape.data(), escape.size(), "\\u%04x", byte);
    quoted += length ? text.substr(0, length) : escape.data();
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return quoted + '"';
}

/// `printf` would follow the locale.
static std::string toMicroseconds(std::chrono::nanoseconds time) {
  return strCat(time.count() / 1000, '.',
                strCat(1000 + time.count() % 1000).substr(1));
}

std::string Trace::toJson() const {
  Clock::time_point origin = Clock::time_point::max();
  for (const Track &track : tracks)
    for (const Span &span : track.spans)
      origin = std::min(origin, span.start);

  std::vector<std::string> events;
  for (size_t index = 0; index < tracks.size(); ++index) {
    const Track &track = tracks[index];
    std::string where = strCat(R"({"pid": 0, "tid": )", index, ", ");
    std::string title = track.dropped
                            ? strCat(track.device, " (", track.dropped,
                                     " later spans left out)")
                            : track.device;
    events.push_back(
        strCat(where, R"("ph": "M", "name": "thread_name", "args": {"name": )",
               toJsonString(title), "}}"));
    for (const Span &span : track.spans) {
      std::string name = span.location && *span.location
                             ? strCat(span.name, " at ", span.location)
                             : std::string(span.name);
      events.push_back(
          strCat(where, R"("ph": "X", "cat": ")", span.category,
                 R"(", "name": )", toJsonString(name), R"(, "ts": )",
                 toMicroseconds(span.start - origin), R"(, "dur": )",
                 toMicroseconds(span.end - span.start), '}'));
    }
  }
  return strCat("{\"traceEvents\": [\n", strJoin(events, ",\n"), "\n]}\n");
}
