//===- Artifacts.cpp - The wrapping of portable bytecode ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Import/StableHLO/Passes.h"

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/VersionTuple.h"

using namespace mlir;

static constexpr StringLiteral bytecodeMagic = "ML\xefR";

/// JAX serialises to a FlatBuffer, whose root table has the module in this
/// field. Empty for anything else.
static StringRef findExportedModule(StringRef bytes) {
  constexpr uint64_t field = 13;
  // A read past the end gives 0.
  llvm::DataExtractor data(bytes, /*IsLittleEndian=*/true, /*AddressSize=*/4);
  auto read = [&](uint64_t offset, uint32_t size) {
    return data.getUnsigned(&offset, size);
  };
  uint64_t table = read(0, 4),
           offsets = table - static_cast<int32_t>(read(table, 4)),
           pointer = table + read(offsets + 4 + 2 * field, 2),
           vector = pointer + read(pointer, 4);
  StringRef module = bytes.substr(vector + 4, read(vector, 4));
  return module.starts_with(bytecodeMagic) ? module : "";
}

std::optional<std::string> pdev::unwrapPortableArtifact(std::string &source) {
  if (StringRef module = findExportedModule(source); !module.empty())
    source = module.str();
  // The magic, a byte for the format's version, and then the producer.
  StringRef producer =
      StringRef(source).substr(bytecodeMagic.size() + 1, 64).split('\0').first;
  if (!source.starts_with(bytecodeMagic) ||
      !producer.consume_front("StableHLO_v"))
    return std::nullopt;
  const llvm::VersionTuple newest(1, 27);
  llvm::VersionTuple version;
  if (version.tryParse(producer))
    return "the bytecode is damaged in its version";
  if (llvm::VersionTuple(version.getMajor(), version.getMinor().value_or(0)) <=
      newest)
    return std::nullopt;
  return "this is StableHLO " + version.getAsString() +
         ", and the newest that is supported is " + newest.getAsString() +
         "; export for that version, or give the program's text";
}
