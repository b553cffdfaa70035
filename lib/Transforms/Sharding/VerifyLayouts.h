//===- VerifyLayouts.h - The check between the partitioner's passes -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_VERIFYLAYOUTS_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_VERIFYLAYOUTS_H

#include "Sharding/Graph.h"

namespace mlir::pdev::sharding {

/// Each includes those before it.
enum class Stage : uint8_t { Propagated, Resharded, Collectives };

LogicalResult verifyLayouts(func::FuncOp function, Stage stage);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_VERIFYLAYOUTS_H
