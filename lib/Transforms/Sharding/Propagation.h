//===- Propagation.h - Derives layouts from those that are known ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_PROPAGATION_H
#define PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_PROPAGATION_H

#include "Sharding/Graph.h"

namespace mlir::pdev::sharding {

/// Refines the open dimensions of `layouts` until no op suggests more.
void propagate(const Graph &graph, Layouts &layouts);

} // namespace mlir::pdev::sharding

#endif // PARALLELDEVICE_LIB_TRANSFORMS_SHARDING_PROPAGATION_H
