//===- Files.h - Reading and writing whole files --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_FILES_H
#define PARALLELDEVICE_SUPPORT_FILES_H

#include "ParallelDevice/Support/Result.h"

#include <string>
#include <string_view>

namespace pd {

/// `-` is standard input.
Result<std::string> readFile(const std::string &path);

/// Leaves either the old file or the whole new one. `-` is standard output, and
/// a device or a pipe is written directly.
Status writeFile(const std::string &path, std::string_view bytes);

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_FILES_H
