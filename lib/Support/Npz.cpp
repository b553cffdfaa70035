//===- Npz.cpp - NumPy's archives of arrays -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The format is ZIP, with a .npy file for each array.
// What we write is always ZIP64, and is not compressed.
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Npz.h"

#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"

#include <algorithm>
#include <zlib.h>

using namespace pd;

static constexpr std::string_view entryMagic = "PK\3\4",
                                  listingMagic = "PK\1\2", endMagic = "PK\5\6",
                                  wideEndMagic = "PK\6\6",
                                  locatorMagic = "PK\6\7";
static constexpr uint16_t stored = 0, deflated = 8, wideFieldTag = 1,
                          wideVersion = 45;
/// A field with this value is in the ZIP64 extension instead.
static constexpr uint32_t elsewhere = 0xFFFFFFFF;

/// Gives 0 outside `bytes`.
template <typename T>
static T readAt(std::string_view bytes, uint64_t offset) {
  T value = 0;
  if (offset <= bytes.size())
    bytes.copy(reinterpret_cast<char *>(&value), sizeof(T), offset);
  return value;
}

static std::string_view getRange(std::string_view bytes, uint64_t offset,
                                 uint64_t size = UINT64_MAX) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : "";
}

template <typename... Fields>
static std::string encode(Fields... fields) {
  std::string bytes;
  (bytes.append(reinterpret_cast<char *>(&fields), sizeof(fields)), ...);
  return bytes;
}

static uint32_t getCrc(std::string_view bytes, uint32_t before = 0) {
  return bytes.empty()
             ? before
             : crc32_z(before, reinterpret_cast<const Bytef *>(bytes.data()),
                       bytes.size());
}

static Error damaged() {
  return invalidArgument("the archive is truncated or damaged; save it again");
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

Error Npz::inFile(const Error &error) const {
  return {error.code, strCat("cannot read ", quote(path), ": ", error.message)};
}

Result<Npz> Npz::open(const std::string &path) {
  Result<FileBytes> file = mapFile(path);
  return file ? parse(std::move(*file), path) : file.error();
}

Result<Npz> Npz::parse(FileBytes file, std::string path) {
  Npz archive;
  archive.file = std::move(file);
  archive.path = std::move(path);
  if (Status status = archive.readDirectory(); !status)
    return archive.inFile(status.error());
  return archive;
}

static std::string_view findWideFields(std::string_view extras) {
  while (!extras.empty() && readAt<uint16_t>(extras, 0) != wideFieldTag)
    extras = getRange(extras, 4 + readAt<uint16_t>(extras, 2));
  return getRange(extras, 4, readAt<uint16_t>(extras, 2));
}

Status Npz::readDirectory() {
  constexpr size_t locatorBytes = 20, listingBytes = 46,
                   maxTailBytes = 22 + UINT16_MAX;
  std::string_view bytes = file.bytes;
  if (!bytes.starts_with("PK"))
    return invalidArgument(
        "this is not a .npz file; save the arrays with np.savez");
  size_t tail = bytes.size() - std::min(bytes.size(), maxTailBytes),
         found = bytes.substr(tail).rfind(endMagic), end = tail + found;
  if (found == std::string_view::npos || end + 22 > bytes.size())
    return damaged();
  uint64_t count = readAt<uint16_t>(bytes, end + 10),
           start = readAt<uint32_t>(bytes, end + 16);
  if (end >= locatorBytes &&
      bytes.substr(end - locatorBytes).starts_with(locatorMagic)) {
    std::string_view wide = getRange(bytes, readAt<uint64_t>(bytes, end - 12));
    if (!wide.starts_with(wideEndMagic))
      return damaged();
    count = readAt<uint64_t>(wide, 32);
    start = readAt<uint64_t>(wide, 48);
  }

  for (std::string_view rest = getRange(bytes, start);
       entries.size() < count;) {
    if (!rest.starts_with(listingMagic) || rest.size() < listingBytes)
      return damaged();
    size_t nameBytes = readAt<uint16_t>(rest, 28),
           extraBytes = readAt<uint16_t>(rest, 30);
    std::string_view name = getRange(rest, listingBytes, nameBytes);
    Entry entry{std::string(name.substr(
                    0, name.size() - (name.ends_with(".npy") ? 4 : 0))),
                readAt<uint32_t>(rest, 42),
                readAt<uint32_t>(rest, 20),
                readAt<uint32_t>(rest, 24),
                readAt<uint32_t>(rest, 16),
                readAt<uint16_t>(rest, 10)};
    std::string_view wide =
        findWideFields(getRange(rest, listingBytes + nameBytes, extraBytes));
    for (uint64_t *field : {&entry.bytes, &entry.storedBytes, &entry.offset})
      if (*field == elsewhere)
        *field = readAt<uint64_t>(std::exchange(wide, getRange(wide, 8)), 0);
    entries.push_back(std::move(entry));
    rest = getRange(rest, listingBytes + nameBytes + extraBytes +
                              readAt<uint16_t>(rest, 32));
  }
  return {};
}

/// It grows with what arrives, so a false size in the directory costs no
/// memory.
static std::optional<std::string> inflateAll(std::string_view input,
                                             uint64_t expected) {
  constexpr size_t step = 1 << 20;
  z_stream stream = {};
  int result = inflateInit2(&stream, -MAX_WBITS);
  std::string output;
  while (result == Z_OK && output.size() <= expected) {
    size_t done = output.size(), given = std::min(input.size(), step),
           room = std::min<uint64_t>(expected - done, step) + 1;
    output.resize(done + room);
    stream.next_in =
        reinterpret_cast<Bytef *>(const_cast<char *>(input.data()));
    stream.next_out = reinterpret_cast<Bytef *>(&output[done]);
    stream.avail_in = given;
    stream.avail_out = room;
    result = inflate(&stream, Z_NO_FLUSH);
    input.remove_prefix(given - stream.avail_in);
    output.resize(done + room - stream.avail_out);
  }
  inflateEnd(&stream);
  return result == Z_STREAM_END ? std::optional(std::move(output))
                                : std::nullopt;
}

Result<FileBytes> Npz::extract(const Entry &entry) const {
  constexpr size_t headerBytes = 30;
  std::string_view header = getRange(file.bytes, entry.offset);
  if (!header.starts_with(entryMagic))
    return damaged();
  FileBytes contents{getRange(header,
                              headerBytes + readAt<uint16_t>(header, 26) +
                                  readAt<uint16_t>(header, 28),
                              entry.storedBytes),
                     file.owner};
  if (entry.method == deflated) {
    std::optional<std::string> bytes = inflateAll(contents.bytes, entry.bytes);
    if (!bytes)
      return damaged();
    auto owner = std::make_shared<std::string>(std::move(*bytes));
    contents = {*owner, owner};
  } else if (entry.method != stored) {
    return Error{ErrorCode::Unsupported,
                 "its compression is not NumPy's; save it with np.savez"};
  }
  if (contents.bytes.size() != entry.bytes ||
      getCrc(contents.bytes) != entry.checksum)
    return damaged();
  return contents;
}

std::vector<std::string> Npz::getNames() const {
  std::vector<std::string> names(entries.size());
  std::ranges::transform(entries, names.begin(), &Entry::name);
  return names;
}

bool Npz::contains(std::string_view name) const {
  return std::ranges::find(entries, name, &Entry::name) != entries.end();
}

Result<HostView> Npz::read(std::string_view name) const {
  auto entry = std::ranges::find(entries, name, &Entry::name);
  if (entry == entries.end()) {
    constexpr size_t most = 8;
    return inFile(
        {ErrorCode::NotFound,
         strCat(
             "it has no array ", quote(name), entries.empty() ? "" : ", but ",
             strJoin(std::span(entries).first(std::min(entries.size(), most)),
                     ", ",
                     [](const Entry &other) { return quote(other.name); }),
             entries.size() > most ? ", ..." : "")});
  }
  Result<FileBytes> contents = extract(*entry);
  Result<HostView> value = contents ? viewNpy(*contents) : contents.error();
  if (!value)
    return inFile({value.error().code,
                   strCat("in ", quote(name), ", ", value.error().message)});
  return value;
}

std::string Npz::getFingerprint() const {
  return fingerprint(strJoin(entries, "/", [](const Entry &entry) {
    return entry.name + encode(entry.bytes, entry.checksum);
  }));
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

Result<NpzWriter> NpzWriter::create(const std::string &path) {
  Result<PendingFile> file = PendingFile::open(path);
  if (!file)
    return file.error();
  return NpzWriter(std::move(*file));
}

Status NpzWriter::add(std::string_view given, const HostView &value) {
  constexpr uint16_t nameIsUtf8 = 1 << 11, noTime = 0, firstDate = 0x21;
  std::string name = strCat(given, ".npy"),
              header = encodeNpyHeader(value.type);
  if (name.size() > UINT16_MAX)
    return invalidArgument("the name of an array is over 64 KiB long");
  uint64_t bytes = header.size() + value.bytes.size();
  std::string common =
      encode(wideVersion, nameIsUtf8, stored, noTime, firstDate,
             getCrc(value.bytes, getCrc(header)), elsewhere, elsewhere,
             static_cast<uint16_t>(name.size()));
  std::string start =
      strCat(entryMagic, common, encode(uint16_t{20}), name,
             encode(wideFieldTag, uint16_t{16}, bytes, bytes), header);
  // The zeros are for the comment, the disk and the attributes.
  directory +=
      strCat(listingMagic, encode(wideVersion), common,
             encode(uint16_t{28}, uint16_t{0}, uint64_t{0}, elsewhere), name,
             encode(wideFieldTag, uint16_t{24}, bytes, bytes, offset));
  offset += start.size() + value.bytes.size();
  ++count;
  Status status = file.append(start);
  return status ? file.append(value.bytes) : status;
}

Status NpzWriter::commit() {
  uint64_t size = directory.size();
  directory += strCat(
      wideEndMagic,
      encode(uint64_t{44}, wideVersion, wideVersion, uint64_t{0}, count, count,
             size, offset),
      locatorMagic, encode(uint32_t{0}, offset + size, uint32_t{1}), endMagic,
      encode(uint32_t{0}, elsewhere, elsewhere, elsewhere, uint16_t{0}));
  Status status = file.append(directory);
  if (status)
    status = file.close(/*isDurable=*/true);
  return status ? file.commit() : status;
}
