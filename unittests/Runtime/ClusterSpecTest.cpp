//===- ClusterSpecTest.cpp - Which rank is which task ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/ClusterSpec.h"
#include "ParallelDevice/Support/Strings.h"

#include <gtest/gtest.h>

using namespace pd;
using namespace pd::runtime;

static std::string assign(std::string_view text,
                          const std::vector<std::string> &claims) {
  Result<ClusterSpec> spec = ClusterSpec::parse(text);
  Result<std::vector<DeviceName>> tasks =
      spec ? spec->assignRanks(claims) : spec.error();
  return tasks ? strJoin(*tasks, " ", std::mem_fn(&DeviceName::str))
               : tasks.error().message;
}

static constexpr std::string_view config =
    R"({"cluster": {"ps": ["a:1"], "worker": ["b:1"], "chief": ["c:1"]}, "task": {"type": "ps", "index": 0}})";

TEST(ClusterSpec, RanksFollowTheJobs) {
  EXPECT_EQ(assign("", {"", ""}), "/job:worker/task:0 /job:worker/task:1");
  EXPECT_EQ(assign("b=1, a = 2", {"", "", ""}),
            "/job:b/task:0 /job:a/task:0 /job:a/task:1");
  EXPECT_EQ(assign(config, {"x", "x", "x"}),
            "/job:chief/task:0 /job:worker/task:0 /job:ps/task:0");
}

TEST(ClusterSpec, RanksMayNameTheirTasks) {
  std::string ps = ClusterSpec::parse(config)->claim;
  EXPECT_EQ(assign(config, {ps, "/job:chief/task:0", "/job:worker/task:0"}),
            "/job:ps/task:0 /job:chief/task:0 /job:worker/task:0");
  EXPECT_EQ(assign(config, {ps, ps, "/job:worker/task:0"}),
            "TF_CONFIG makes rank 1 '/job:ps/task:0', which is taken or not in "
            "the cluster");
}

TEST(ClusterSpec, Malformed) {
  for (const char *text :
       {"worker", "worker=0", "worker=1x", "a=1,a=1", "localhost=1", "a/b=1",
        "a=99999999999", "{", R"({"a": 1})", R"({"task": 3})",
        R"({"cluster": [1]})", R"({"task": {"type": "a"}})"})
    EXPECT_TRUE(assign(text, {""}).starts_with("malformed description"))
        << text;
}
