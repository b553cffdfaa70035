//===- DeviceName.cpp - TensorFlow's device names -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/DeviceName.h"

#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <charconv>
#include <set>

using namespace pd;

/// Calls `visit(fieldName, member)` for each field.
template <typename Visit>
static void forEachField(Visit visit) {
  visit("job", &DeviceName::job);
  visit("replica", &DeviceName::replica);
  visit("task", &DeviceName::task);
  visit("type", &DeviceName::type);
  visit("index", &DeviceName::index);
}

static bool isLetter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static std::string toUpper(std::string_view text) {
  std::string upper(text);
  for (char &c : upper)
    if (c >= 'a' && c <= 'z')
      c -= 'a' - 'A';
  return upper;
}

/// Returns what precedes the first `separator`, and leaves what follows it.
static std::string_view takeUntil(std::string_view &text, char separator) {
  std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

static bool parseWord(std::string_view text, std::optional<std::string> &word) {
  if (text == "*")
    return true;
  word = text;
  return !text.empty() && isLetter(text[0]) &&
         std::ranges::all_of(text, [](char c) {
           return isLetter(c) || (c >= '0' && c <= '9') || c == '_' || c == '-';
         });
}

static bool parseNumber(std::string_view text, std::optional<int> &number) {
  if (text == "*")
    return true;
  const char *last = text.data() + text.size();
  auto [end, error] =
      std::from_chars(std::to_address(text.begin()), last, number.emplace());
  return error == std::errc() && end == last && text[0] != '-';
}

/// Reads `TYPE` or `TYPE:N`.
static bool parseDevice(std::string_view text, DeviceName &name) {
  bool hasIndex = text.find(':') != std::string_view::npos;
  return parseWord(toUpper(takeUntil(text, ':')), name.type) &&
         (!hasIndex || parseNumber(text, name.index));
}

Result<DeviceName> DeviceName::parse(std::string_view text) {
  DeviceName name;
  std::set<std::string_view> seen;
  std::string_view rest = text;
  consumePrefix(rest, "/");
  while (!rest.empty()) {
    std::string_view part = takeUntil(rest, '/');
    std::string_view value = part;
    std::string_view field = takeUntil(value, ':');
    bool valid;
    if (field == "job") {
      valid = parseWord(value, name.job);
    } else if (field == "replica") {
      valid = parseNumber(value, name.replica);
    } else if (field == "task") {
      valid = parseNumber(value, name.task);
    } else if (field == "device" || field == "physical_device") {
      field = "device";
      valid = parseDevice(value, name);
    } else {
      // Without an index, any word at all would pass for a type.
      field = "device";
      valid = parseDevice(part, name) &&
              (!value.empty() || name.type == "CPU" || name.type == "GPU");
    }

    if (!valid)
      return invalidArgument(
          strCat("malformed device name ", quote(text),
                 part == text ? "" : " at " + quote(part),
                 "; expected CPU:0, or fields of "
                 "/job:NAME/replica:N/task:N/device:TYPE:N"));
    if (!seen.insert(field).second)
      return invalidArgument(strCat("malformed device name ", quote(text),
                                    ": it gives the ", field, " twice"));
  }
  return name;
}

std::string DeviceName::str() const {
  std::string text;
  if (job)
    text += strCat("/job:", *job);
  if (replica)
    text += strCat("/replica:", *replica);
  if (task)
    text += strCat("/task:", *task);
  if (type || index)
    text += strCat("/device:", type.value_or("*"), ':',
                   index ? strCat(*index) : "*");
  return text;
}

bool DeviceName::isLocal() const {
  return DeviceName{job, replica, task}.matches(DeviceName().completed());
}

std::string DeviceName::shortStr() const {
  return type && index && isLocal() ? strCat(*type, ':', *index) : str();
}

bool DeviceName::isComplete() const {
  return job && replica && task && type && index;
}

DeviceName DeviceName::completed() const {
  return {job.value_or("localhost"), replica.value_or(0), task.value_or(0),
          type.value_or("CPU"), index.value_or(0)};
}

bool DeviceName::matches(const DeviceName &device) const {
  bool all = true;
  forEachField([&](std::string_view, auto field) {
    all &= !(this->*field) || this->*field == device.*field;
  });
  return all;
}

Result<DeviceName> DeviceName::merge(const DeviceName &other) const {
  DeviceName merged = *this;
  std::string_view conflict;
  forEachField([&](std::string_view fieldName, auto field) {
    if (!(merged.*field))
      merged.*field = other.*field;
    else if (other.*field && merged.*field != other.*field && conflict.empty())
      conflict = fieldName;
  });
  if (!conflict.empty())
    return invalidArgument(strCat("devices ", quote(str()), " and ",
                                  quote(other.str()), " differ in their ",
                                  conflict));
  return merged;
}

Status pd::checkDeviceExists(const DeviceName &name) {
  if (name.isComplete() &&
      (name.isLocal() || (name.job != "localhost" && name.replica == 0)) &&
      (name.type == "CPU" || name.type == "GPU" || name.type == "SIMGPU") &&
      *name.index >= 0 && *name.index < maxDeviceCount)
    return {};
  return Error{
      ErrorCode::NotFound,
      strCat("unknown device ",
             quote(name.isComplete() ? name.shortStr() : name.str()),
             "; the devices are CPU:0 to CPU:", maxDeviceCount - 1,
             ", GPU:n and SIMGPU:n, of this process or of a cluster's task")};
}
