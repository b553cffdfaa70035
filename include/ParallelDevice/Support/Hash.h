//===- Hash.h - Checksums and cache keys ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_HASH_H
#define PARALLELDEVICE_SUPPORT_HASH_H

#include <cstdint>
#include <string>
#include <string_view>

namespace pd {

/// XXH3 with 64 bits. It finds damage, and does not resist forgery.
uint64_t checksum(std::string_view bytes);

/// XXH3 with 128 bits, as 32 hexadecimal digits.
std::string fingerprint(std::string_view bytes);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_HASH_H
