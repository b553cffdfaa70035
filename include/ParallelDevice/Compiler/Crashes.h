//===- Crashes.h - How the tools end after a fault ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_COMPILER_CRASHES_H
#define PARALLELDEVICE_COMPILER_CRASHES_H

namespace mlir::pdev {

/// A fault or a lack of memory then gives a message and the exit status 1.
void exitOnCrash(const char *tool);

/// What such a message blames, in place of the tool. Null for the tool again.
void setCrashReason(const char *reason);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_COMPILER_CRASHES_H
