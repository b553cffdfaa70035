//===- CompileReply.cpp - What the compiler tells the runtime -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/CompileReply.h"

#include "ParallelDevice/Support/Hash.h"
#include "ParallelDevice/Support/Strings.h"

#include <nlohmann/json.hpp>

#include <array>
#include <cstring>

using namespace pd;

namespace pd {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Diagnostic, severity, location, message,
                                   excerpt)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PjrtReply, aliases, emptyArguments,
                                   memoryKinds, callbacks, isBounded,
                                   multiplies)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Probe, op, location)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reports, text, json, html)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CompileReply, diagnostics, constantOperands,
                                   probes, reports, pjrt)
} // namespace pd

namespace {
/// It precedes the fields. They are in CBOR, whose strings may hold any bytes.
struct ReplyHeader {
  uint64_t size, checksum;
};
} // namespace

std::string Diagnostic::str() const {
  constexpr std::array names = {"error", "warning", "note"};
  return strCat(location.empty() ? "pd-compile" : escapeControls(location),
                ": ", names.at(static_cast<size_t>(severity)), ": ",
                escapeControls(message), '\n', excerpt);
}

const std::string &Reports::getForFile(std::string_view path) const {
  return path.ends_with(".json") ? json : path.ends_with(".html") ? html : text;
}

std::string CompileReply::encode() const {
  std::string fields;
  nlohmann::json::to_cbor(*this, fields);
  ReplyHeader header{fields.size(), checksum(fields)};
  return fields.insert(0, reinterpret_cast<char *>(&header), sizeof(header));
}

Result<CompileReply> CompileReply::decode(std::string_view &bytes) {
  ReplyHeader header;
  if (bytes.size() < sizeof(header))
    return invalidArgument("the reply is cut short");
  std::memcpy(&header, bytes.data(), sizeof(header));
  std::string_view fields = bytes.substr(sizeof(header), header.size);
  if (checksum(fields) != header.checksum)
    return invalidArgument("the reply is damaged");
  bytes.remove_prefix(sizeof(header) + fields.size());
  try {
    return nlohmann::json::from_cbor(fields).get<CompileReply>();
  } catch (const nlohmann::json::exception &) {
    return invalidArgument("the reply is of another release");
  }
}
