//===- Pdx.cpp - The bytes of an executable file --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `transfer` lists the fields of each record once, for writing and for reading.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Pdx.h"

#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"

#include <bit>
#include <cstring>
#include <type_traits>

using namespace pd;
using namespace pd::pdx;

static_assert(std::endian::native == std::endian::little);

static constexpr std::string_view magic = "\x89PDX";

namespace {
/// What follows the magic. The version keeps its place in all versions.
struct Header {
  uint32_t version = 0;
  uint64_t bodySize = 0;
  uint64_t bodyChecksum = 0;
};

template <typename T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;
} // namespace

template <typename Stream, typename T>
static void transfer(Stream &stream, T &record) {
  using Record = std::remove_const_t<T>;
  auto fields = [&](auto &...field) { (stream(field), ...); };
  if constexpr (std::is_same_v<Record, Header>)
    fields(record.version, record.bodySize, record.bodyChecksum);
  else if constexpr (std::is_same_v<Record, TensorSpec>)
    fields(record.elementType, record.shape);
  else if constexpr (std::is_same_v<Record, Code>)
    fields(record.kind, record.architecture, record.level, record.abiVersion,
           record.bytes, record.ptx, record.simulatorLibrary, record.constants);
  else if constexpr (std::is_same_v<Record, Program>)
    fields(record.code, record.symbol, record.arenaBytes);
  else if constexpr (std::is_same_v<Record, Preparation>)
    fields(record.symbol, record.arenaBytes, record.arguments, record.results,
           record.key);
  else if constexpr (std::is_same_v<Record, Device>)
    fields(record.name, record.program);
  else if constexpr (std::is_same_v<Record, Component>)
    fields(record.device, record.type, record.offsets);
  else if constexpr (std::is_same_v<Record, Parameter>)
    fields(record.distribution, record.isVariable, record.globalType,
           record.components, record.location, record.initialValue);
  else if constexpr (std::is_same_v<Record, HostTensor>)
    fields(record.type, record.bytes);
  else
    fields(record.functionName, record.devices, record.arguments,
           record.results, record.programs, record.code);
  if (stream.version < 2)
    return;
  if constexpr (std::is_same_v<Record, Parameter>)
    fields(record.update);
  else if constexpr (std::is_same_v<Record, Program>)
    fields(record.preparations);
  else if constexpr (std::is_same_v<Record, File>)
    fields(record.fingerprint);
}

namespace {
struct Writer {
  template <typename T>
  void operator()(const T &value) {
    if constexpr (Scalar<T>)
      bytes.append(reinterpret_cast<const char *>(&value), sizeof(T));
    else
      transfer(*this, value);
  }
  void operator()(const std::string &text) {
    (*this)(uint64_t{text.size()});
    bytes += text;
  }
  void operator()(const DeviceName &name) { (*this)(name.str()); }
  template <typename T>
  void operator()(const std::optional<T> &value) {
    (*this)(value.has_value());
    if (value)
      (*this)(*value);
  }
  template <typename T>
  void operator()(const std::vector<T> &items) {
    (*this)(static_cast<uint32_t>(items.size()));
    for (const T &item : items)
      (*this)(item);
  }

  std::string bytes;
  static constexpr uint32_t version = formatVersion;
};

/// After a failure, everything reads as zero or empty.
struct Reader {
  template <typename T>
  void operator()(T &value) {
    if constexpr (Scalar<T>) {
      if (std::string_view bytes = take(sizeof(T)); !failed)
        std::memcpy(&value, bytes.data(), bytes.size());
    } else {
      transfer(*this, value);
    }
  }
  void operator()(bool &value) {
    uint8_t byte = next<uint8_t>();
    failed |= byte > 1;
    value = byte == 1;
  }
  void operator()(std::string &text) { text = take(next<uint64_t>()); }
  void operator()(DeviceName &name) {
    if (Result<DeviceName> parsed = DeviceName::parse(next<std::string>()))
      name = *parsed;
    else
      failed = true;
  }
  template <typename T>
  void operator()(std::optional<T> &value) {
    if (next<bool>())
      value = next<T>();
  }
  /// Grows with what is really there, so a false count reserves nothing.
  template <typename T>
  void operator()(std::vector<T> &items) {
    for (auto count = next<uint32_t>(); count && !failed; --count)
      items.push_back(next<T>());
  }

  template <typename T>
  T next() {
    T value{};
    (*this)(value);
    return value;
  }

  std::string_view take(uint64_t size) {
    failed |= size > rest.size();
    std::string_view bytes = rest.substr(0, failed ? 0 : size);
    rest.remove_prefix(bytes.size());
    return bytes;
  }

  std::string_view rest;
  bool failed = false;
  uint32_t version = 0;
};
} // namespace

bool pdx::hasMagic(std::string_view bytes) { return bytes.starts_with(magic); }

std::string pdx::write(const File &file) {
  Writer body, header;
  body(file);
  header(Header{formatVersion, body.bytes.size(), checksum(body.bytes)});
  return strCat(magic, header.bytes, body.bytes);
}

Result<File> pdx::read(std::string_view bytes) {
  auto damaged = [](std::string_view cause) {
    return invalidArgument(
        strCat("the .pdx file is ", cause, "; compile the program again"));
  };
  if (!consumePrefix(bytes, magic))
    return invalidArgument("this is not a .pdx file");

  Reader reader{bytes};
  auto header = reader.next<Header>();
  if (header.version > formatVersion)
    return Error{ErrorCode::Unsupported,
                 strCat("the .pdx file has format version ", header.version,
                        ", and this release reads up to version ",
                        formatVersion,
                        "; use a newer release, or compile the program again")};
  if (reader.failed || reader.rest.size() < header.bodySize)
    return damaged("truncated");
  if (header.version == 0 || reader.rest.size() != header.bodySize)
    return damaged("damaged in its header");
  if (checksum(reader.rest) != header.bodyChecksum)
    return damaged("damaged: its checksum is wrong");

  reader.version = header.version;
  auto file = reader.next<File>();
  if (reader.failed || !reader.rest.empty())
    return damaged("malformed");
  if (Status status = verify(file); !status)
    return status.error();
  return file;
}
