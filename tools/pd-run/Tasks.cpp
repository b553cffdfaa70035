//===- Tasks.cpp - Whether a run needs a cluster --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tasks.h"

#include <algorithm>

using namespace pd;

bool run::usesTask(const pdx::File &file) {
  return !std::ranges::all_of(file.devices, &DeviceName::isLocal,
                              &pdx::Device::name);
}

static bool hasOtherJob(std::string_view text) {
  constexpr std::string_view field = "/job:";
  for (size_t at = 0; (at = text.find(field)) != std::string_view::npos;) {
    text.remove_prefix(at + field.size());
    if (!text.starts_with("localhost") && !text.starts_with('*'))
      return true;
  }
  return false;
}

/// Looks in the string literals of MLIR's text, and not in its comments.
static bool hasOtherJobInString(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("//")) {
      at = std::min(text.find('\n', at), text.size());
    } else if (text[at] == '"') {
      size_t start = at++;
      while (at < text.size() && text[at] != '"')
        at += text[at] == '\\' ? 2 : 1;
      if (hasOtherJob(text.substr(start, at - start)))
        return true;
    }
  }
  return false;
}

bool run::namesTask(const Plan &plan, std::string_view program) {
  if (!plan.devices.empty())
    return !std::ranges::all_of(plan.devices, &DeviceName::isLocal);
  if (pdx::hasMagic(program)) {
    Result<pdx::File> file = pdx::read(program);
    return file && usesTask(*file);
  }
  if (plan.oneDevice || plan.ignoreDevices)
    return false;
  bool isBytecode = program.starts_with("ML\xEFR");
  return isBytecode ? hasOtherJob(program) : hasOtherJobInString(program);
}
