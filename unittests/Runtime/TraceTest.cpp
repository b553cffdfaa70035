//===- TraceTest.cpp - The timeline as JSON -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Runtime/Execution/Trace.h"

#include <gtest/gtest.h>

using namespace pd::runtime;
using namespace std::chrono_literals;

TEST(Trace, AnEventIsALine) {
  Trace trace;
  EXPECT_EQ(trace.toJson(), "{\"traceEvents\": [\n]}\n");
  Trace::Clock::time_point start(5s);
  trace.tracks.push_back({"CPU:0",
                          {{"kernel", "add", "a:1:2", start + 1ns, start + 2us},
                           {"call", "main", nullptr, start, start + 3s}},
                          /*dropped=*/7});
  EXPECT_EQ(trace.toJson(), R"json({"traceEvents": [
{"args":{"name":"CPU:0 (7 later spans left out)"},"name":"thread_name","ph":"M","pid":0,"tid":0},
{"cat":"kernel","dur":1.999,"name":"add at a:1:2","ph":"X","pid":0,"tid":0,"ts":0.001},
{"cat":"call","dur":3000000.0,"name":"main","ph":"X","pid":0,"tid":0,"ts":0.0}
]}
)json");
}

TEST(Trace, AnyBytesGiveValidText) {
  for (auto [name, expected] : {std::pair{"\"\\\n", R"("\"\\\n")"},
                                {"é€😀", "\"é€😀\""},
                                {"caf\xE9", "\"café\""},
                                {"\xC0\xA9", "\"À©\""},
                                // Half of a surrogate pair
                                {"\xED\xA0\x80", "\"\uFFFD\uFFFD\uFFFD\""}}) {
    Trace trace{{{"CPU:0", {{"call", name}}}}};
    EXPECT_NE(trace.toJson().find(expected), std::string::npos) << expected;
  }
}
