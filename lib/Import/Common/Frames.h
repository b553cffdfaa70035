//===- Frames.h - Where in Python an op came from -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_IMPORT_COMMON_FRAMES_H
#define PARALLELDEVICE_LIB_IMPORT_COMMON_FRAMES_H

#include "mlir/IR/Location.h"

namespace mlir::pdev::frontend {

/// The lines of a Python stack that are in no library, in the location's order.
SmallVector<FileLineColLoc> getUserFrames(Location loc);

} // namespace mlir::pdev::frontend

#endif // PARALLELDEVICE_LIB_IMPORT_COMMON_FRAMES_H
