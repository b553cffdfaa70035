//===- ClusterSpec.cpp - Which rank is which task -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster/ClusterSpec.h"

#include "ParallelDevice/Support/CommandLine.h"
#include "ParallelDevice/Support/Strings.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <set>

using namespace pd;
using namespace pd::runtime;

static Error malformed(const std::string &reason) {
  return invalidArgument("malformed description of the cluster: " + reason);
}

static Result<ClusterSpec> parseJson(std::string_view text) {
  auto all = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!all.is_object())
    return malformed("it is not valid JSON");
  ClusterSpec spec;
  bool isConfig = all.contains("cluster") || all.contains("task");
  if (auto task = all.find("task"); task != all.end() && !task->empty()) {
    if (!task->is_object() || !(*task)["type"].is_string() ||
        !(*task)["index"].is_number_integer())
      return malformed("its task needs a type and an index");
    spec.claim = strCat("/job:", (*task)["type"].get<std::string>(),
                        "/task:", (*task)["index"].get<int64_t>());
  }
  const nlohmann::json &jobs = isConfig ? all["cluster"] : all;
  if (!jobs.is_object() && !jobs.is_null())
    return malformed("its cluster must map jobs to lists of addresses");
  for (auto job = jobs.begin(); job != jobs.end(); ++job) {
    if (!job->is_array())
      return malformed(
          strCat("the job ", quote(job.key()), " needs a list of addresses"));
    if (!job->empty())
      spec.jobs.emplace_back(job.key(), job->size());
  }
  // JSON's objects have no order, so this is TensorFlow's for the first two.
  std::ranges::sort(spec.jobs, {}, [](const auto &job) {
    return std::tuple(job.first != "chief", job.first != "worker", job.first);
  });
  return spec;
}

static Result<ClusterSpec> parseList(std::string_view text) {
  ClusterSpec spec;
  for (const std::string &item : splitList(text)) {
    size_t sign = std::min(item.find('='), item.size());
    std::string_view count =
        trim(std::string_view(item).substr(std::min(sign + 1, item.size())));
    auto &job =
        spec.jobs.emplace_back(trim(std::string_view(item).substr(0, sign)), 0);
    const char *last = std::to_address(count.end());
    if (std::from_chars(std::to_address(count.begin()), last, job.second).ptr !=
            last ||
        job.second < 1)
      return malformed(strCat(
          "expected jobs such as chief=1,worker=2, but got ", quote(item)));
  }
  return spec;
}

Result<ClusterSpec> ClusterSpec::parse(std::string_view text) {
  text = trim(text);
  if (text.empty())
    return ClusterSpec();
  Result<ClusterSpec> spec =
      text.starts_with('{') ? parseJson(text) : parseList(text);
  if (!spec)
    return spec;
  int64_t total = 0;
  std::set<std::string> seen = {"localhost"};
  for (const auto &[job, count] : spec->jobs) {
    Result<DeviceName> name = DeviceName::parse("/job:" + job);
    if (!name || name->job != job || !seen.insert(job).second)
      return malformed(quote(job) + " is no name for a job, or is taken");
    if (total += count; total > maxTaskCount)
      return malformed(strCat("it has more than ", maxTaskCount, " tasks"));
  }
  return spec;
}

std::string ClusterSpec::str() const {
  return strJoin(jobs, ",", [](const auto &job) {
    return strCat(job.first, '=', job.second);
  });
}

Result<std::vector<DeviceName>>
ClusterSpec::assignRanks(const std::vector<std::string> &claims) const {
  std::vector<DeviceName> tasks;
  for (const auto &[job, count] :
       jobs.empty() ? decltype(jobs){{"worker", claims.size()}} : jobs)
    for (int task = 0; task < count; ++task)
      tasks.push_back({.job = job, .task = task});
  if (tasks.size() != claims.size())
    return invalidArgument(
        strCat("the cluster ", str(), " has ", countOf(tasks.size(), "task"),
               ", but MPI has started ", countOf(claims.size(), "rank")));
  if (std::ranges::adjacent_find(claims, std::not_equal_to()) == claims.end())
    return tasks;
  for (auto next = tasks.begin(); const std::string &wanted : claims) {
    auto found = std::ranges::find(next, tasks.end(), wanted, &DeviceName::str);
    if (found == tasks.end())
      return invalidArgument(strCat("TF_CONFIG makes rank ",
                                    next - tasks.begin(), ' ', quote(wanted),
                                    ", which is taken or not in the cluster"));
    std::iter_swap(next++, found);
  }
  return tasks;
}
