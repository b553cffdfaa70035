//===- CgroupsTest.cpp - Quotas, on mock folders --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core/Cgroups.h"
#include "ParallelDevice/Support/Files.h"
#include "TestSupport.h"

#include <filesystem>

using namespace pd;
using namespace pd::test;
namespace fs = std::filesystem;

namespace {
struct Cgroups : testing::Test {
  void put(const std::string &path, const std::string &text) {
    fs::path file = directory.getPath() + path;
    fs::create_directories(file.parent_path());
    ASSERT_OK(writeFile(file, text + '\n'));
  }
  void putVersion1(const std::string &folder, const std::string &quota) {
    put(folder + "/cpu.cfs_quota_us", quota);
    put(folder + "/cpu.cfs_period_us", "100000");
  }
  std::optional<int64_t> getQuota() {
    return runtime::getCpuQuota(directory.getPath());
  }

  TemporaryDirectory directory = take(TemporaryDirectory::create());
};
} // namespace

TEST_F(Cgroups, Version2GivesTheLeastOfTheAncestors) {
  put("/proc/self/cgroup", "0::/jobs/job:7/step");
  put("/proc/self/mountinfo",
      "30 24 0:26 / /my\\040groups rw shared:4 - cgroup2 cgroup2 rw");
  put("/my groups/jobs/other/cpu.max", "100000 100000");
  put("/my groups/jobs/job:7/step/cpu.max", "max 100000");
  EXPECT_EQ(getQuota(), std::nullopt);
  put("/my groups/jobs/job:7/step/cpu.max", "800000 100000");
  EXPECT_EQ(getQuota(), 8);
  put("/my groups/jobs/cpu.max", "175000 50000");
  EXPECT_EQ(getQuota(), 3);
  put("/my groups/cpu.max", "200000 100000");
  EXPECT_EQ(getQuota(), 2);
}

TEST_F(Cgroups, Version1FollowsTheCpuController) {
  put("/proc/self/cgroup", "3:cpuset:/b\n2:cpu,cpuacct:/a/b\n0::/");
  put("/proc/self/mountinfo",
      "37 36 0:33 / /g/set rw - cgroup cgroup rw,cpuset\n"
      "38 36 0:34 / /g/both rw - cgroup cgroup rw,cpu,cpuacct\n"
      "39 36 0:35 / /g/unified rw - cgroup2 cgroup2 rw");
  putVersion1("/g/set/a/b", "100000");
  putVersion1("/g/both/b", "100000");
  putVersion1("/g/both/a/b", "-1");
  EXPECT_EQ(getQuota(), std::nullopt);
  putVersion1("/g/both/a", "400000");
  EXPECT_EQ(getQuota(), 4);
}

TEST_F(Cgroups, AContainerMountsItsOwnCgroup) {
  put("/proc/self/mountinfo",
      "38 36 0:34 /docker/ab /g ro - cgroup cgroup rw,cpu");
  putVersion1("/g", "600000");
  putVersion1("/g/inner", "500000");
  put("/proc/self/cgroup", "2:cpu:/docker/ab");
  EXPECT_EQ(getQuota(), 6);
  put("/proc/self/cgroup", "2:cpu:/docker/ab/inner");
  EXPECT_EQ(getQuota(), 5);
  put("/proc/self/cgroup", "2:cpu:/docker/abc");
  EXPECT_EQ(getQuota(), std::nullopt);
}

TEST_F(Cgroups, MissingAndMalformedFilesSetNoQuota) {
  EXPECT_EQ(getQuota(), std::nullopt);
  put("/proc/self/cgroup", "nonsense\n0::/");
  put("/proc/self/mountinfo", "1 2\n\\");
  for (const char *text : {"", "100000", "100000 0", "x y"}) {
    put("/sys/fs/cgroup/cpu.max", text);
    EXPECT_EQ(getQuota(), std::nullopt);
  }
  put("/sys/fs/cgroup/cpu.max", "300000 100000");
  EXPECT_EQ(getQuota(), 3);
}
