//===- Strings.cpp - Building messages ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelDevice/Support/Strings.h"

std::string pd::escapeControls(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string escaped;
  for (unsigned char c : text) {
    if (c < 0x20 || c == 0x7f)
      escaped += strCat("\\x", digits[c >> 4], digits[c & 15]);
    else
      escaped += static_cast<char>(c);
  }
  return escaped;
}

std::string pd::quote(std::string_view text) {
  return strCat('\'', escapeControls(text), '\'');
}

std::string_view pd::trim(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  size_t first = text.find_first_not_of(spaces);
  if (first == std::string_view::npos)
    return {};
  return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}
