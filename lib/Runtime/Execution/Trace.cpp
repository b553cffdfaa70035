//===- Trace.cpp - The timeline of a call ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Execution/Trace.h"

#include "Core/OutOfMemory.h"
#include "ParallelDevice/Support/Strings.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>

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

/// JSON holds only UTF-8, and a path may hold any bytes. One that is part of no
/// UTF-8 sequence is read as Latin-1.
static std::string toUtf8(std::string_view text) {
  std::string converted;
  while (!text.empty()) {
    auto byte = static_cast<unsigned char>(text[0]);
    size_t length = std::countl_one(byte);
    bool isSequence =
        byte >= 0xC2 && byte <= 0xF4 && length <= text.size() &&
        std::ranges::all_of(text.substr(1, length - 1),
                            [](char c) { return (c & 0xC0) == 0x80; });
    if (isSequence)
      converted += text.substr(0, length);
    else if (byte < 0x80)
      converted += text[0];
    else
      converted += {char(0xC0 | byte >> 6), char(byte & 0xBF)};
    text.remove_prefix(isSequence ? length : 1);
  }
  return converted;
}

std::string Trace::toJson() const {
  Clock::time_point origin = Clock::time_point::max();
  for (const Track &track : tracks)
    for (const Span &span : track.spans)
      origin = std::min(origin, span.start);

  using Json = nlohmann::json;
  using Microseconds = std::chrono::duration<double, std::micro>;
  // One event at a time: a tree of them all takes many times the text's memory.
  std::string text = R"({"traceEvents": [)";
  const char *separator = "\n";
  auto write = [&](const Json &event) {
    text += std::exchange(separator, ",\n");
    text += event.dump(-1, ' ', /*ensure_ascii=*/false,
                       Json::error_handler_t::replace);
  };
  for (size_t index = 0; index < tracks.size(); ++index) {
    const Track &track = tracks[index];
    std::string title = track.dropped
                            ? strCat(track.device, " (", track.dropped,
                                     " later spans left out)")
                            : track.device;
    write({{"pid", 0},
           {"tid", index},
           {"ph", "M"},
           {"name", "thread_name"},
           {"args", {{"name", toUtf8(title)}}}});
    Json event = {{"pid", 0}, {"tid", index}, {"ph", "X"}};
    for (const Span &span : track.spans) {
      event["cat"] = span.category;
      event["name"] = toUtf8(span.location && *span.location
                                 ? strCat(span.name, " at ", span.location)
                                 : span.name);
      if (span.microbatch)
        event["name"] = strCat(toUtf8(span.name), ' ', *span.microbatch);
      event["ts"] = Microseconds(span.start - origin).count();
      event["dur"] = Microseconds(span.end - span.start).count();
      write(event);
    }
  }
  text += "\n]}\n";
  return text;
}
