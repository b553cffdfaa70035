//===- Strings.h - Building messages --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_STRINGS_H
#define PARALLELDEVICE_SUPPORT_STRINGS_H

#include <concepts>
#include <string>
#include <string_view>

namespace pd {

namespace detail {
inline void append(std::string &text, std::string_view part) { text += part; }
inline void append(std::string &text, char part) { text += part; }
void append(std::string &text, std::integral auto part) {
  text += std::to_string(part);
}
} // namespace detail

/// Joins strings, characters and integers.
template <typename... Parts>
std::string strCat(const Parts &...parts) {
  std::string text;
  (detail::append(text, parts), ...);
  return text;
}

/// Joins `print(item)` for all items, with `separator` between them.
template <typename Range, typename Print>
std::string strJoin(const Range &items, std::string_view separator,
                    Print print) {
  std::string text;
  std::string_view before;
  for (const auto &item : items) {
    text += before;
    detail::append(text, print(item));
    before = separator;
  }
  return text;
}

template <typename Range>
std::string strJoin(const Range &items, std::string_view separator) {
  return strJoin(items, separator, [](const auto &item) { return item; });
}

/// `1 device`, `2 devices`.
std::string countOf(std::integral auto count, std::string_view noun) {
  return strCat(count, ' ', noun, count == 1 ? "" : "s");
}

/// Escapes control characters, so that text from outside stays on one line and
/// cannot command a terminal.
std::string escapeControls(std::string_view text);

/// The same, in quotes.
std::string quote(std::string_view text);

/// Without the white space at both ends.
std::string_view trim(std::string_view text);

/// Drops `prefix` from `text`, if it is there.
inline bool consumePrefix(std::string_view &text, std::string_view prefix) {
  if (!text.starts_with(prefix))
    return false;
  text.remove_prefix(prefix.size());
  return true;
}

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_STRINGS_H
