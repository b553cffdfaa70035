//===- MeshFlags.cpp - Meshes and layouts on a command line ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/MeshFlags.h"

#include "ParallelDevice/Support/CommandLine.h"
#include "ParallelDevice/Support/DeviceName.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <charconv>
#include <numeric>

using namespace pd;

/// Drops a number that is not negative from the start of `text`.
static std::optional<int64_t> consumeNumber(std::string_view &text) {
  int64_t number = 0;
  auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc() && number >= 0 ? std::optional(number)
                                             : std::nullopt;
}

static std::optional<int64_t> parseNumber(std::string_view text) {
  text = trim(text);
  std::optional<int64_t> number = consumeNumber(text);
  return text.empty() ? number : std::nullopt;
}

static bool isAxisName(std::string_view name) {
  return !name.empty() && name != "_" &&
         name.find_first_of("+=") == std::string_view::npos;
}

int64_t MeshShape::getDeviceCount() const {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1},
                         std::multiplies());
}

Result<MeshShape> MeshShape::parse(std::string_view text) {
  MeshShape shape;
  for (std::string_view item : splitList(text)) {
    size_t equals = item.find('=');
    std::string name(trim(item.substr(0, equals)));
    int64_t size = equals == std::string_view::npos
                       ? 0
                       : parseNumber(item.substr(equals + 1)).value_or(0);
    if (!isAxisName(name) || size < 1)
      return invalidArgument("--mesh needs axes with positive sizes, as in "
                             "data=2,model=4, but got " +
                             quote(text));
    if (std::ranges::count(shape.names, name) > 0)
      return invalidArgument("--mesh has two axes named " + quote(name));
    if (size > static_cast<int64_t>(maxDeviceCount) / shape.getDeviceCount())
      return invalidArgument(
          strCat("--mesh has more than ", maxDeviceCount, " devices"));
    shape.names.push_back(name);
    shape.sizes.push_back(size);
  }
  return shape;
}

Result<ArgumentLayout> ArgumentLayout::parse(std::string_view text) {
  auto reject = [&] {
    return invalidArgument("--shard needs auto, or an argument and an entry "
                           "for each dimension, as in 0=data,_, but got " +
                           quote(text));
  };
  size_t equals = text.find('=');
  std::optional<int64_t> argument = parseNumber(text.substr(0, equals));
  if (!argument || equals == std::string_view::npos)
    return reject();
  ArgumentLayout layout{static_cast<size_t>(*argument), {}};
  std::string_view entries = trim(text.substr(equals + 1));
  for (std::string entry :
       entries.empty() ? std::vector<std::string>() : splitList(entries)) {
    std::ranges::replace(entry, '+', ',');
    layout.dims.push_back(entry == "_" ? std::vector<std::string>()
                                       : splitList(entry));
    if (!std::ranges::all_of(layout.dims.back(), isAxisName))
      return reject();
  }
  return layout;
}

Result<int64_t> pd::parseBytes(std::string_view flag, std::string_view text) {
  std::string_view unit = text;
  int64_t bytes = consumeNumber(unit).value_or(0);
  unit = trim(unit);
  if (size_t power = unit.empty() ? std::string_view::npos
                                  : std::string_view("KMGT").find(unit.front());
      power != std::string_view::npos) {
    unit.remove_prefix(unit.substr(1) == "iB" ? 3 : 1);
    if (__builtin_mul_overflow(bytes, int64_t{1} << (10 * (power + 1)), &bytes))
      bytes = 0;
  }
  if (bytes == 0 || !unit.empty())
    return invalidArgument(strCat(
        flag, " needs a positive size, such as 1000000, 512M or 2GiB, but got ",
        quote(text)));
  return bytes;
}

static std::optional<uint32_t> readIndex(std::string_view text) {
  std::optional<int64_t> index = parseNumber(text);
  if (!index || *index > UINT32_MAX)
    return std::nullopt;
  return *index;
}

Result<ArgumentStage> ArgumentStage::parse(std::string_view text) {
  size_t equals = text.find('=');
  std::optional<uint32_t> argument = readIndex(text.substr(0, equals)),
                          stage = readIndex(text.substr(equals + 1));
  if (equals == std::string_view::npos || !argument || !stage)
    return invalidArgument(
        "--stage needs an argument and its stage, such as 3=1, but got " +
        quote(text));
  return ArgumentStage{*argument, *stage};
}

Result<int64_t> pd::parseMicrobatches(std::string_view text) {
  int64_t count = readIndex(text).value_or(0);
  if (count < 1 || count > maxMicrobatches)
    return invalidArgument(strCat("--microbatches needs a number from 1 to ",
                                  maxMicrobatches, ", but got ", quote(text)));
  return count;
}

Result<std::vector<uint32_t>> pd::parseIndices(std::string_view flag,
                                               std::string_view list) {
  std::vector<uint32_t> indices;
  for (const std::string &item : splitList(list)) {
    std::optional<uint32_t> index = readIndex(item);
    if (!index)
      return invalidArgument(
          strCat(flag, " needs the indices of arguments, such as 1,2, but got ",
                 quote(list)));
    indices.push_back(*index);
  }
  return indices;
}
