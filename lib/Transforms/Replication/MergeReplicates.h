//===- MergeReplicates.h - Merge neighbouring regions ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_REPLICATION_MERGEREPLICATES_H
#define PARALLELDEVICE_LIB_TRANSFORMS_REPLICATION_MERGEREPLICATES_H

#include "mlir/IR/Operation.h"

namespace mlir::pdev {

/// Merges the `pdev.replicate` ops under `root`. Returns how many went away.
unsigned mergeReplicates(Operation *root);

} // namespace mlir::pdev

#endif // PARALLELDEVICE_LIB_TRANSFORMS_REPLICATION_MERGEREPLICATES_H
