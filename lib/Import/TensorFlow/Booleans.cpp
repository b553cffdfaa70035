//===- Booleans.cpp - Boolean constants of newer printers -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Import/TensorFlow/Passes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

/// The element count of ` : tensor<2x3xi1>`, or 0 for any other text.
static size_t countBooleans(StringRef text) {
  if (!text.consume_front("> : tensor<"))
    return 0;
  size_t count = 1, size = 0;
  while (!text.consumeInteger(10, size) && text.consume_front("x"))
    count = llvm::SaturatingMultiply(count, size);
  return text.starts_with("i1>") ? count : 0;
}

void pdev::repackBooleanConstants(MutableArrayRef<char> source) {
  constexpr StringLiteral opening = "dense<\"0x";
  StringRef text(source.data(), source.size());
  for (size_t at = text.find(opening); at != StringRef::npos;
       at = text.find(opening, at)) {
    at += opening.size();
    StringRef digits = text.substr(at).take_while(llvm::isHexDigit);
    size_t count = countBooleans(text.substr(at + digits.size() + 1));
    if (count < 2 || digits.size() / 2 != count ||
        text[at + digits.size()] != '"')
      continue;
    SmallVector<uint8_t> bits(llvm::divideCeil(count, 8));
    for (size_t i : llvm::seq(count))
      bits[i / 8] |= (digits.substr(2 * i, 2) == "00" ? 0 : 1) << (i % 8);
    // Spaces keep the columns of what follows.
    std::string packed = llvm::toHex(bits) + '"';
    packed.resize(digits.size() + 1, ' ');
    llvm::copy(packed, source.begin() + at);
  }
}
