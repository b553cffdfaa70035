//===- SingleOp.h - How the runtime asks for one op -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_SUPPORT_SINGLEOP_H
#define PARALLELDEVICE_SUPPORT_SINGLEOP_H

#include <string_view>

namespace pd {

/// On a TensorFlow op without results: the compiler gives it those that it
/// should have, and its function returns them.
inline constexpr std::string_view inferResultsAttrName = "_infer_results";

/// Ends the compiler's message about a value that must be a constant. The
/// runtime then asks again, with the value in the program.
inline constexpr std::string_view needsConstantMessage =
    "known at compile time";

} // namespace pd

#endif // PARALLELDEVICE_SUPPORT_SINGLEOP_H
