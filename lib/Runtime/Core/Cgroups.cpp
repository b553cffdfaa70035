//===- Cgroups.cpp - The CPU quota of a container or a job ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Core/Cgroups.h"

#include "ParallelDevice/Support/Files.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <charconv>

using namespace pd;
using namespace pd::runtime;

/// Empty if it cannot be read.
static std::string readText(const std::string &path) {
  Result<std::string> text = readFile(path);
  return text ? std::move(*text) : "";
}

/// Removes the first field from `text`, and gives it.
static std::string_view takeField(std::string_view &text, char separator) {
  std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

static bool listsCpu(std::string_view controllers) {
  while (!controllers.empty())
    if (takeField(controllers, ',') == "cpu")
      return true;
  return false;
}

/// The kernel writes a space in a mount's path as `\040`.
static std::string unescape(std::string_view text) {
  std::string path(takeField(text, '\\'));
  while (text.size() >= 3) {
    unsigned char code = 0;
    std::string_view digits = text.substr(0, 3);
    std::from_chars(digits.data(), digits.data() + digits.size(), code, 8);
    text.remove_prefix(digits.size());
    path += strCat(static_cast<char>(code), takeField(text, '\\'));
  }
  return path;
}

namespace {
struct Mount {
  /// The cgroup at its top, which in a container is not the root.
  std::string cgroup;
  std::string folder;
};
} // namespace

/// A line is `ID PARENT DEVICE CGROUP FOLDER ... - TYPE SOURCE OPTIONS`.
static std::vector<Mount> findMounts(std::string_view table, bool isVersion2) {
  std::vector<Mount> mounts;
  while (!table.empty()) {
    std::string_view line = takeField(table, '\n');
    for (int skipped = 0; skipped < 3; ++skipped)
      takeField(line, ' ');
    std::string_view cgroup = takeField(line, ' '),
                     folder = takeField(line, ' ');
    while (!line.empty() && takeField(line, ' ') != "-") {
    }
    std::string_view type = takeField(line, ' ');
    takeField(line, ' ');
    if (isVersion2 ? type == "cgroup2" : type == "cgroup" && listsCpu(line))
      mounts.push_back(
          {cgroup == "/" ? "" : unescape(cgroup), unescape(folder)});
  }
  // A sandbox may show the files without the mount.
  if (mounts.empty())
    mounts.push_back(
        {"", isVersion2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu"});
  return mounts;
}

static std::optional<int64_t> readQuota(const std::string &folder,
                                        bool isVersion2) {
  // `QUOTA PERIOD`. No quota is `max` in version 2, and -1 in version 1.
  std::string text = isVersion2
                         ? readText(folder + "/cpu.max")
                         : strCat(trim(readText(folder + "/cpu.cfs_quota_us")),
                                  ' ', readText(folder + "/cpu.cfs_period_us"));
  const char *end = text.data() + text.size();
  int64_t quota = 0, period = 0;
  auto [space, error] = std::from_chars(text.data(), end, quota);
  if (error == std::errc() && space != end)
    std::from_chars(space + 1, end, period);
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

std::optional<int64_t> runtime::getCpuQuota(const std::string &root) {
  std::string memberships = readText(root + "/proc/self/cgroup"),
              table = readText(root + "/proc/self/mountinfo");
  std::optional<int64_t> least;
  // A line is `ID:CONTROLLERS:CGROUP`, and version 2 lists no controllers.
  for (std::string_view rest = memberships; !rest.empty();) {
    std::string_view line = takeField(rest, '\n');
    takeField(line, ':');
    std::string_view controllers = takeField(line, ':');
    bool isVersion2 = controllers.empty();
    if (!isVersion2 && !listsCpu(controllers))
      continue;
    for (const Mount &mount : findMounts(table, isVersion2)) {
      std::string path = strCat(line, '/');
      std::string_view below = path;
      if (!consumePrefix(below, mount.cgroup + '/') || below.starts_with("../"))
        continue;
      for (std::string folder = root + mount.folder;;
           folder += strCat('/', takeField(below, '/'))) {
        if (std::optional<int64_t> quota = readQuota(folder, isVersion2))
          least = std::min(*quota, least.value_or(*quota));
        if (below.empty())
          break;
      }
    }
  }
  return least;
}
