//===- Protos.cpp - The few of XLA's protocol buffers that we need --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Protos.h"

#include "Table.h"

#include <algorithm>
#include <map>
#include <numeric>

using namespace pd;
using namespace pd::pjrt;

namespace {
enum WireType { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

/// The occurrences of each field, as bytes.
using Fields = std::map<uint64_t, std::vector<std::string_view>>;
} // namespace

static uint64_t takeVarint(std::string_view &bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0, byte = 0x80; byte & 0x80 && !bytes.empty();
       shift += 7) {
    byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7f} << shift % 64;
  }
  return value;
}

static Fields readFields(std::span<const std::string_view> messages) {
  Fields fields;
  for (std::string_view rest : messages) {
    while (!rest.empty()) {
      uint64_t tag = takeVarint(rest), type = tag & 7;
      uint64_t size = type == Bytes     ? takeVarint(rest)
                      : type == Fixed64 ? 8
                                        : 4;
      if (std::string_view after = rest; type == Varint) {
        takeVarint(after);
        size = rest.size() - after.size();
      }
      rest.remove_prefix(
          fields[tag >> 3].emplace_back(rest.substr(0, size)).size());
    }
  }
  return fields;
}

/// Of a field that is single, repeated or packed.
static std::vector<int> readNumbers(std::span<const std::string_view> field) {
  std::vector<int> numbers;
  for (std::string_view rest : field)
    while (!rest.empty())
      numbers.push_back(static_cast<int>(takeVarint(rest)));
  return numbers;
}

Result<std::vector<int>> pjrt::readDeviceIds(std::string_view options) {
  enum {
    BuildOptions = 3,
    Replicas = 4,
    Partitions = 5,
    Assignment = 9,
    Computations = 3,
    Ids = 1
  };
  Fields build = readFields(readFields({&options, 1})[BuildOptions]);
  auto getCount = [&](int field) {
    std::vector<int> given = readNumbers(build[field]);
    return given.empty() ? 1
                         : std::clamp<int>(given.back(), 1, maxDeviceCount + 1);
  };
  if (getCount(Replicas) > 1)
    return unsupported("a program must have one replica; use shard_map");
  std::vector<int> ids =
      readNumbers(readFields(readFields(build[Assignment])[Computations])[Ids]);
  if (ids.empty()) {
    ids.resize(getCount(Partitions));
    std::iota(ids.begin(), ids.end(), 0);
  }
  return ids;
}

static std::string writeVarint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7)
    bytes += static_cast<char>(value | 0x80);
  return bytes += static_cast<char>(value);
}

static std::string writeNumber(int field, uint64_t value) {
  return writeVarint(field << 3 | Varint) + writeVarint(value);
}

std::string pjrt::writeAssignment(std::span<const int> ids) {
  enum { Replicas = 1, ComputationCount, Computations, Ids = 1 };
  std::string bytes =
      writeNumber(Replicas, 1) + writeNumber(ComputationCount, ids.size());
  for (int id : ids) {
    std::string computation = writeNumber(Ids, id);
    bytes += writeVarint(Computations << 3 | Bytes) +
             writeVarint(computation.size()) + computation;
  }
  return bytes;
}

bool pjrt::isEven(const pdx::Parameter &parameter) {
  return std::ranges::all_of(
      parameter.components, [&](const pdx::Component &piece) {
        return piece.type == parameter.components.front().type;
      });
}

std::string pjrt::writeManualSharding() {
  enum { Kind = 1, Manual = 4 };
  return writeNumber(Kind, Manual);
}

std::string pjrt::writeSharding(const pdx::Parameter &parameter,
                                std::span<const size_t> partitions) {
  enum { Kind = 1, TileCounts = 3, TileDevices, HasCopies = 6, Tiled = 3 };
  if (parameter.distribution == pdx::Distribution::PerDevice)
    return writeManualSharding();
  const TensorSpec &piece = parameter.components.front().type;
  // The empty message means replicated.
  if (!parameter.globalType || *parameter.globalType == piece)
    return "";
  std::string bytes = writeNumber(Kind, Tiled);
  size_t copies = partitions.size();
  for (size_t dim = 0; dim < piece.shape.size(); ++dim) {
    int64_t count = piece.shape[dim] > 0
                        ? parameter.globalType->shape[dim] / piece.shape[dim]
                        : 1;
    bytes += writeNumber(TileCounts, count);
    copies /= count;
  }
  if (copies > 1)
    bytes += writeNumber(TileCounts, copies) + writeNumber(HasCopies, 1);
  std::vector<std::pair<std::vector<int64_t>, size_t>> tiles;
  tiles.reserve(parameter.components.size());
  for (const pdx::Component &component : parameter.components)
    tiles.emplace_back(component.offsets, partitions[tiles.size()]);
  std::ranges::sort(tiles);
  for (const auto &[offsets, partition] : tiles)
    bytes += writeNumber(TileDevices, partition);
  return bytes;
}
