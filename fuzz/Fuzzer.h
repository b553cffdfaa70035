//===- Fuzzer.h - What the fuzz targets share -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_FUZZ_FUZZER_H
#define PARALLELDEVICE_FUZZ_FUZZER_H

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <string_view>

/// Each target defines it.
void fuzz(std::string_view input);

inline void require(bool holds,
                    std::source_location at = std::source_location::current()) {
  if (holds)
    return;
  std::fprintf(stderr, "%s:%u: this does not hold\n", at.file_name(),
               at.line());
  std::abort();
}

// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz({reinterpret_cast<const char *>(data), size});
  return 0;
}

#endif // PARALLELDEVICE_FUZZ_FUZZER_H
